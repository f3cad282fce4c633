#include "gateway/execution/machines/held_machine.h"

#include <fmt/core.h>

#include "common/log.h"
#include "common/text.h"

namespace sandgate::execution {
namespace {

constexpr Millis kTickInterval = 200;
constexpr Millis kRecordCheckInterval = 2 * kSecond;
constexpr Millis kLease = kMinute;
// The ticks stop it in time. The machine's own deadline is for when they are held up.
constexpr Millis kDeadlineMargin = 2 * kSecond;

executor::WorkspaceRef home_of(const std::string& user_id, const std::string& id) {
  return {.user_id = user_id, .name = std::string(executor::kMachineWorkspacePrefix) + id};
}

}  // namespace

Failure runs_elsewhere() {
  return fail(
      Code::kUnavailable,
      "The sandbox runs on another node. Have the load balancer send all calls to /e2b to one node",
      "sandbox_on_other_node");
}

Failure machine_not_found(std::string_view id) {
  constexpr std::size_t kMaxShownBytes = 64;
  return fail(
      Code::kNotFound,
      fmt::format("The sandbox '{}' was not found", repair_utf8(utf8_head(id, kMaxShownBytes))),
      "sandbox_not_found");
}

Status remove_home(executor::Workspaces& workspaces, const std::string& user_id,
                   const std::string& id) {
  const Status removed = workspaces.remove(home_of(user_id, id));
  return removed || removed.error().code == Code::kNotFound ? Status() : removed;
}

HeldMachine::~HeldMachine() {
  ticks_.reset();
  if (run_) {
    if (const Status stopped = stop(false, run_->record.options.retention); !stopped) {
      log::warn("sandbox_not_saved", {{"cause", stopped.error().message}});
    }
  }
}

Result<MachineRecord> HeldMachine::create(const Caller& caller, MachineOptions options,
                                          const std::string& request_id) {
  const std::lock_guard lock(mutex_);
  MachineRecord record{.id = id_, .payer = caller, .options = std::move(options)};
  TRY_OK(start(record, true, request_id));
  return record;
}

Result<MachineRecord> HeldMachine::connect(const Caller& caller, Millis timeout,
                                           const std::string& request_id) {
  const std::lock_guard lock(mutex_);
  if (run_ && !machine_->is_alive()) {
    (void)stop(false, kRetentionAfterStop);  // It goes on from what could be saved.
  }
  TRY(MachineRecord record, load());
  if (!record.is_running) {
    record.payer = caller;
    record.options.timeout = timeout;
    TRY_OK(start(record, false, request_id));
  } else if (const UnixMillis wanted = system_clock().now() + timeout; wanted > record.end_at) {
    TRY_OK(parts_.records.set_end(id_, wanted));
    end_at_ = record.end_at = wanted;
  }
  return record;
}

Status HeldMachine::set_timeout(Millis timeout) {
  const std::lock_guard lock(mutex_);
  const UnixMillis end_at = system_clock().now() + timeout;
  TRY(const bool runs, parts_.records.set_end(id_, end_at));
  end_at_ = end_at;
  return runs ? Status()
              : fail(Code::kNotFound, "The sandbox is paused. Connect to it to resume it");
}

Status HeldMachine::pause(bool keeps_memory, std::optional<Millis> retention) {
  const std::lock_guard lock(mutex_);
  TRY(const MachineRecord record, load());
  if (!record.is_running) {
    return fail(Code::kConflict, "The sandbox is paused already");
  }
  return run_ ? stop(keeps_memory, retention.value_or(record.options.retention)) : runs_elsewhere();
}

Status HeldMachine::kill() {
  const std::lock_guard lock(mutex_);
  TRY(const MachineRecord record, load());
  return destroy(record.payer.user_id);
}

std::shared_ptr<const MachineRun> HeldMachine::run() const {
  const std::lock_guard lock(state_mutex_);
  return run_;
}

std::optional<HeldMachine::Rest> HeldMachine::rest() const {
  const std::lock_guard lock(state_mutex_);
  return rest_;
}

void HeldMachine::drop_memory() {
  const std::lock_guard lock(mutex_);
  if (!run_) {
    machine_.reset();
    publish(nullptr, std::nullopt);
  }
}

void HeldMachine::publish(std::shared_ptr<MachineRun> run, std::optional<Rest> rest) {
  const std::lock_guard lock(state_mutex_);
  if (run_) {
    run_->is_over = true;
  }
  run_.swap(run);
  rest_ = std::move(rest);
}

// What is here is given up if the record shows that another node has taken over.
Result<MachineRecord> HeldMachine::load() {
  TRY(std::optional<MachineRecord> record, parts_.records.find(id_));
  const bool is_ours = record && record->holder == parts_.node_id &&
                       record->started_at == started_at_ && record->is_running == (run_ != nullptr);
  if (machine_ && !is_ours) {
    machine_->kill();
    machine_.reset();
    TRY_OK(end_run(steady_ms()));
  }
  if (!record) {
    return machine_not_found(id_);
  }
  // A pause whose record could not be written.
  if (record->is_running && record->holder == parts_.node_id && !run_) {
    TRY_OK(parts_.records.mark_paused(id_, parts_.node_id,
                                      system_clock().now() + record->options.retention));
    record->is_running = false;
  }
  return std::move(*record);
}

Status HeldMachine::provide_machine(const MachineRecord& record) {
  if (machine_ && machine_->is_alive()) {
    return {};
  }
  machine_.reset();
  const auto complete_policy =
      [&secrets = parts_.secrets, user_id = record.payer.user_id,
       only_hosts = record.options.only_hosts](executor::EgressPolicy& policy) -> Status {
    TRY(const std::vector<Secret> all, secrets.all_of(user_id));
    policy.secrets = bound_among(all);
    if (only_hosts) {
      TRY(policy.narrowed_to, executor::parse_host_rules(*only_hosts));
    }
    return {};
  };
  TRY(machine_, parts_.sandboxes.start_machine({.workspace = home_of(record.payer.user_id, id_),
                                                .account_id = record.payer.account_id,
                                                .memory_bytes = record.options.memory_bytes,
                                                .complete_policy = complete_policy},
                                               parts_.workspaces));
  publish(nullptr, std::nullopt);
  return {};
}

Status HeldMachine::start(MachineRecord& record, bool is_new, const std::string& request_id) {
  TRY_OK(parts_.sandboxes.available());
  auto place = parts_.places.enter(record.payer.account_id, {});
  if (!place) {
    return fail(Code::kRateLimited,
                "Too many sandboxes are running (e2b.max_running, e2b.max_running_per_account). "
                "Kill or pause some",
                "too_many_sandboxes");
  }
  const SandboxRate rate(parts_.billing.tariff(), parts_.price_per_second,
                         parts_.settings.limits.memory_bytes, record.options.memory_bytes);
  Meter meter(parts_.billing, record.payer, rate, request_id);
  TRY_OK(meter.prepare());
  TRY_OK(provide_machine(record));

  const UnixMillis now = system_clock().now();
  record.holder = parts_.node_id;
  record.is_running = true;
  record.started_at = now;
  record.end_at = now + record.options.timeout;
  record.due_at = now + kLease;
  Status recorded = is_new ? parts_.records.insert(record) : Status();
  if (!is_new) {
    const Result<bool> resumed = parts_.records.mark_resumed(record);
    recorded = !resumed ? Failure(resumed.error()) : (*resumed ? Status() : runs_elsewhere());
  }
  if (!recorded) {
    machine_.reset();
    publish(nullptr, std::nullopt);
    return recorded;
  }

  meter.start();
  machine_->allow_until(meter.paid_until() + kDeadlineMargin);
  if (rest_) {
    machine_->resume();
  }
  meter_.emplace(std::move(meter));
  place_ = std::move(*place);
  started_at_ = now;
  end_at_ = record.end_at;
  next_record_check_ = steady_ms() + kRecordCheckInterval;
  auto run = std::make_shared<MachineRun>();
  run->record = record;
  run->machine = machine_;
  publish(std::move(run), std::nullopt);
  if (!ticks_) {
    ticks_ = std::make_unique<Periodic>(kTickInterval, [this] { tick(); });
  }
  return {};
}

void HeldMachine::tick() {
  const std::lock_guard lock(mutex_);
  const bool is_time_up = run_ && system_clock().now() >= end_at_;
  bool is_barred = false;
  if (machine_ && (is_time_up || steady_ms() >= next_record_check_)) {
    next_record_check_ = steady_ms() + kRecordCheckInterval;
    (void)follow_record();  // A database that is down stops it soon enough, for lack of holds.
    is_barred = meter_ && !meter_->may_go_on();
  }
  if (!run_ || !meter_) {
    return;
  }
  const MachineRecord record = run_->record;
  const MachineOptions& options = record.options;
  Status stopped;
  meter_->keep_up();
  if (system_clock().now() >= end_at_) {
    stopped =
        options.pauses_at_timeout ? stop(true, options.retention) : destroy(record.payer.user_id);
  } else if (is_barred || !machine_->is_alive() ||
             steady_ms() + kTickInterval >= meter_->paid_until()) {
    log::info("sandbox_stopped",
              {{"account", record.payer.account_id}, {"had_died", !machine_->is_alive()}});
    stopped = stop(false, options.pauses_at_timeout ? options.retention : kRetentionAfterStop);
  } else {
    machine_->allow_until(meter_->paid_until() + kDeadlineMargin);
  }
  if (!stopped) {
    log::warn("sandbox_stop_failed", {{"cause", stopped.error().reason}});
  }
}

Status HeldMachine::follow_record() {
  const std::string user_id = run_ ? run_->record.payer.user_id : "";
  const Result<MachineRecord> record = load();
  if (!record) {
    // It was killed through another node, and may have saved files since.
    const bool was_killed = record.error().code == Code::kNotFound && !user_id.empty();
    return was_killed ? remove_home(parts_.workspaces, user_id, id_) : Failure(record.error());
  }
  const UnixMillis now = system_clock().now();
  end_at_ = record->end_at;
  if (run_ && record->due_at - now < kLease / 2) {
    TRY_OK(parts_.records.keep_alive(id_, parts_.node_id, now + kLease));
  }
  return {};
}

Status HeldMachine::stop(bool keeps_memory, Millis retention) {
  const Millis stopped_at = steady_ms();
  const std::string account_id = run_->record.payer.account_id;
  run_->is_over = true;
  const Status saved = machine_->pause();
  std::optional<Rest> rest;
  // Memory is all that holds the files which a passing fault has kept from being stored.
  if (machine_->is_alive() && (keeps_memory || !saved)) {
    rest = {.since = stopped_at, .bytes = machine_->paused_bytes(), .account_id = account_id};
  } else {
    machine_->kill();
    machine_.reset();
  }
  const Status charged = end_run(stopped_at, std::move(rest));
  TRY_OK(parts_.records.mark_paused(id_, parts_.node_id, system_clock().now() + retention));
  return saved ? charged : saved;
}

Status HeldMachine::end_run(Millis at, std::optional<Rest> rest) {
  publish(nullptr, std::move(rest));
  place_.reset();
  Status charged = meter_ ? meter_->stop(at) : Status();
  meter_.reset();
  return charged;
}

// The record goes last, so that no files are ever left without one.
Status HeldMachine::destroy(const std::string& user_id) {
  if (machine_) {
    machine_->kill();
    machine_.reset();
  }
  Status charged = end_run(steady_ms());
  TRY_OK(remove_home(parts_.workspaces, user_id, id_));
  TRY_OK(parts_.records.remove(id_));
  return charged;
}

}  // namespace sandgate::execution

#include "gateway/execution/machines/machines.h"

#include <algorithm>

#include "common/crypto.h"
#include "executor/workspace/victim.h"

namespace sandgate::execution {
namespace {

// The SDKs make host names of it, so it has one case and no punctuation.
std::string new_machine_id() {
  constexpr std::size_t kIdBytes = 10;
  return "i" + to_hex(random_bytes(kIdBytes));
}

}  // namespace

Machines::Machines(const Parts& parts, const SecretKey& token_key)
    : records_(parts.database, parts.keyring),
      places_({.slots = parts.settings.machines.max_running,
               .slots_per_account = parts.settings.machines.max_running_per_account,
               .length = 0,
               .length_per_account = 0}),
      parts_{parts.sandboxes, parts.workspaces, parts.billing,          parts.secrets, records_,
             places_,         parts.settings,   parts.price_per_second, parts.node_id},
      token_key_(token_key) {}

Result<std::unique_ptr<Machines>> Machines::open(const Parts& parts) {
  TRY(const SecretKey key, parts.keyring.key_of(kInstallationOwner));
  std::unique_ptr<Machines> machines(new Machines(parts, key.derive("machines/tokens")));
  TRY(const std::vector<DueMachine> any, machines->records_.some_due(INT64_MAX));
  if (parts.is_only_node && !any.empty()) {
    TRY_OK(machines->records_.pause_orphans(INT64_MAX));
  }
  machines->sweeper_ =
      start_chore("machines", kSecond, [self = machines.get()] { return self->sweep(); });
  return machines;
}

std::string Machines::token_of(const std::string& id, Token kind) const {
  return to_hex(keyed_hash(token_key_, (kind == Token::kAccess ? "access/" : "traffic/") + id));
}

Result<MachineRecord> Machines::create(const Caller& caller, MachineOptions options,
                                       const std::string& request_id) {
  return entry_for(new_machine_id())->create(caller, std::move(options), request_id);
}

Result<MachineRecord> Machines::find(const Caller& caller, const std::string& id) {
  TRY(std::optional<MachineRecord> record, records_.find(id));
  if (!record || record->payer.user_id != caller.user_id) {
    return machine_not_found(id);
  }
  return std::move(*record);
}

Result<std::shared_ptr<HeldMachine>> Machines::hold(const Caller& caller, const std::string& id) {
  TRY_OK(find(caller, id));
  return entry_for(id);
}

std::shared_ptr<const MachineRun> Machines::run_of(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = held_.find(id);
  auto run = found != held_.end() ? found->second->run() : nullptr;
  return run && !run->is_over && run->machine->is_alive() ? run : nullptr;
}

Result<std::shared_ptr<const MachineRun>> Machines::reach(const std::string& id,
                                                          const std::string& request_id) {
  if (auto run = run_of(id)) {
    return run;
  }
  TRY(const std::optional<MachineRecord> record, records_.find(id));
  if (record && record->is_running && record->holder != parts_.node_id) {
    return runs_elsewhere();
  }
  if (record && record->options.resumes_on_use) {
    TRY_OK(entry_for(id)->connect(record->payer, record->options.timeout, request_id));
    if (auto run = run_of(id)) {
      return run;
    }
  }
  // The SDKs look for the first words.
  return fail(Code::kUpstream,
              record
                  ? "The sandbox was not found running. It was paused, or stopped by its credit, a "
                    "limit or a restart. Connect to it to go on with its files"
                  : "The sandbox was not found",
              "sandbox_not_found");
}

std::vector<std::string> Machines::ids_held() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> ids;
  ids.reserve(held_.size());
  for (const auto& [id, held] : held_) {
    ids.push_back(id);
  }
  return ids;
}

// Other secrets stay out: nothing that these sandboxes print or return is masked.
Result<Json> Machines::environment_of(const MachineRecord& record) {
  TRY(const std::vector<Secret> secrets, parts_.secrets.all_of(record.payer.user_id));
  Json variables = record.options.variables;
  for (const executor::BoundSecret& secret : bound_among(secrets)) {
    if (!variables.has(secret.name)) {
      variables.set(secret.name, secret.placeholder);
    }
  }
  return variables;
}

Status Machines::erase_user(const std::string& user_id) {
  for (const std::string& id : ids_held()) {
    if (const auto run = run_of(id); run && run->record.payer.user_id == user_id) {
      run->machine->kill();
    }
  }
  return records_.erase_user(user_id);
}

std::shared_ptr<HeldMachine> Machines::entry_for(const std::string& id) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<HeldMachine>& held = held_[id];
  if (!held) {
    held = std::make_shared<HeldMachine>(parts_, id);
  }
  return held;
}

Status Machines::sweep() {
  trim_paused();
  const UnixMillis now = system_clock().now();
  TRY(const std::vector<DueMachine> due, records_.some_due(now));
  for (const DueMachine& machine : due) {
    if (machine.is_running) {
      TRY_OK(records_.pause_orphans(now));
      continue;
    }
    // It may be resumed in this very moment, and then has to keep its files.
    TRY(const bool has_expired, records_.remove(machine.id, now));
    TRY_OK(has_expired ? remove_home(parts_.workspaces, machine.user_id, machine.id) : Status());
  }
  return {};
}

// Forgets those of which this node has nothing left, and gives the ones that are paused in memory.
std::map<std::string, HeldMachine::Rest> Machines::take_stock() {
  std::vector<std::shared_ptr<HeldMachine>> unused;  // Destroyed outside the lock.
  std::map<std::string, HeldMachine::Rest> resting;
  const std::lock_guard lock(mutex_);
  std::erase_if(held_, [&](const auto& entry) {
    const auto& [id, held] = entry;
    // In this order, since a machine pauses by itself but never resumes so.
    const bool is_idle = held.use_count() == 1 && !held->run();
    if (std::optional<HeldMachine::Rest> rest = held->rest()) {
      resting[id] = std::move(*rest);
      return false;
    }
    if (is_idle) {
      unused.push_back(held);
    }
    return is_idle;
  });
  return resting;
}

// Paused machines keep their memory as idle sessions do, within half as much again.
void Machines::trim_paused() {
  const executor::IdleSettings& idle = parts_.settings.idle;
  const std::map<std::string, HeldMachine::Rest> resting = take_stock();
  std::vector<workspace::Tenant> tenants;
  std::int64_t bytes = 0;
  for (const auto& [id, rest] : resting) {
    if (steady_ms() - rest.since > idle.lifetime) {
      entry_for(id)->drop_memory();
    } else {
      bytes += rest.bytes;
      tenants.push_back({id, rest.account_id, rest.bytes, rest.since * kMicrosPerMilli, true});
    }
  }
  while (bytes > idle.max_bytes / 2 || std::ssize(tenants) > idle.max_count / 2) {
    const std::string victim = workspace::choose_victim(tenants).value_or("");
    bytes -= resting.at(victim).bytes;
    std::erase_if(tenants, [&](const workspace::Tenant& tenant) { return tenant.id == victim; });
    entry_for(victim)->drop_memory();
  }
}

}  // namespace sandgate::execution

#include "gateway/execution/sessions/sessions.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "common/crypto.h"
#include "common/log.h"
#include "executor/workspace/victim.h"

namespace sandgate::execution {
namespace {

constexpr Millis kSweepInterval = 200;
constexpr Millis kRecordsCheckInterval = 2 * kSecond;
constexpr Millis kRecordLifetime = 90 * kDay;
constexpr std::size_t kSessionsKeptAlert = 16;

constexpr executor::QueueSettings kTurnsOfOneSession = {.slots = INT64_MAX,
                                                        .slots_per_account = 1,
                                                        .length = INT64_MAX,
                                                        .length_per_account = 32,
                                                        .max_wait = 60 * kSecond};

}  // namespace

struct Sessions::Entry {
  SessionKey key;
  std::string account_id;
  std::string instance;
  UnixMillis recorded_after = 0;
  SessionState state;

  // The rest is under the mutex.
  bool is_busy = true;
  std::int64_t last_used_us = 0;
  std::int64_t bytes = 0;
  std::int64_t measured_for_us = 0;  // The `last_used_us` that `bytes` is of.
};

Sessions::Turn::Turn(Sessions& owner, std::shared_ptr<Entry> entry,
                     std::unique_ptr<executor::FairQueue::Slot> slot)
    : owner_(owner), entry_(std::move(entry)), slot_(std::move(slot)) {}

Sessions::Turn::~Turn() {
  const std::lock_guard lock(owner_.mutex_);
  entry_->is_busy = false;
  entry_->last_used_us = steady_us();
}

SessionState& Sessions::Turn::state() const { return entry_->state; }

void Sessions::Turn::end_session() {
  owner_.end_those([this](const Entry& entry) { return &entry == entry_.get(); });
}

Sessions::Sessions(executor::Sandboxes& sandboxes, executor::Workspaces& workspaces,
                   SessionRecords& records, const executor::IdleSettings& settings)
    : sandboxes_(sandboxes),
      workspaces_(workspaces),
      records_(records),
      settings_(settings),
      turns_(kTurnsOfOneSession),
      next_records_purge_(steady_ms() + kHour),
      sweeper_(start_chore("sessions", kSweepInterval, [this] { return sweep(); })) {
  workspaces_.on_removal([this](const executor::WorkspaceRef& workspace) {
    return close({.user_id = workspace.user_id, .workspace = workspace.name});
  });
}

Sessions::~Sessions() { workspaces_.on_removal({}); }

Result<std::unique_ptr<Sessions::Turn>> Sessions::enter(const SessionKey& key,
                                                        const std::string& account_id,
                                                        const std::function<bool()>& should_stop) {
  auto slot = turns_.enter(key.user_id + "/" + key.workspace + "/" + key.name, should_stop);
  if (!slot) {
    return slot.error().code == Code::kCancelled
               ? Failure(slot.error())
               : fail_retry(Code::kConflict,
                            "This conversation or container is still running other code. Try "
                            "again when that has ended.",
                            "workspace_busy", kSecond);
  }
  TRY(const std::optional<std::string> newest, records_.instance_of(key));
  {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    if (found != entries_.end() && found->second->instance == newest) {
      found->second->is_busy = true;
      return std::make_unique<Turn>(*this, found->second, std::move(*slot));
    }
  }
  end_those([&](const Entry& entry) { return entry.key == key; });

  const executor::SessionSpec spec{.workspace = {.user_id = key.user_id, .name = key.workspace},
                                   .account_id = account_id,
                                   .is_lasting = true};
  auto entry = std::make_shared<Entry>();
  entry->key = key;
  entry->account_id = account_id;
  entry->instance = new_id("box");
  entry->recorded_after = system_clock().now() - kMinute;  // The clock can be set back.
  entry->state = {.session = sandboxes_.open(spec, workspaces_),
                  .replaces_lost = newest.has_value()};
  TRY_OK(records_.record(key, entry->instance));
  const std::lock_guard lock(mutex_);
  entries_[key] = entry;
  return std::make_unique<Turn>(*this, std::move(entry), std::move(*slot));
}

Status Sessions::close(const SessionKey& keys) {
  end_those([&](const Entry& entry) {
    return entry.key.user_id == keys.user_id &&
           (keys.workspace.empty() || entry.key.workspace == keys.workspace) &&
           (keys.name.empty() || entry.key.name == keys.name);
  });
  return records_.remove(keys);
}

void Sessions::end_those(const std::function<bool(const Entry&)>& is_over) {
  Entries ended;
  {
    const std::lock_guard lock(mutex_);
    for (auto next = entries_.begin(); next != entries_.end();) {
      if (is_over(*next->second)) {
        ended.push_back(std::move(next->second));
        next = entries_.erase(next);
      } else {
        ++next;
      }
    }
  }
  for (const auto& entry : ended) {
    entry->state.session->close();
  }
}

// The most recently used first.
Sessions::Entries Sessions::idle_entries() {
  Entries idle;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (!entry->is_busy) {
      idle.push_back(entry);
    }
  }
  std::ranges::sort(idle, std::greater(), [](const auto& entry) { return entry->last_used_us; });
  return idle;
}

Status Sessions::sweep() {
  const std::int64_t oldest_us = steady_us() - settings_.lifetime * kMicrosPerMilli;
  end_those([&](const Entry& entry) { return !entry.is_busy && entry.last_used_us < oldest_us; });
  measure();
  evict();
  const Entries idle = idle_entries();
  for (std::size_t index = kSessionsKeptAlert; index < idle.size(); ++index) {
    idle[index]->state.session->rest();
  }
  return follow_records();
}

// A frozen sandbox does not grow, so each is measured once after a run, off that run's time.
void Sessions::measure() {
  for (const auto& entry : idle_entries()) {
    std::unique_lock lock(mutex_);
    const std::int64_t used_us = entry->last_used_us;
    if (entry->measured_for_us == used_us) {
      continue;
    }
    lock.unlock();
    const std::int64_t bytes = entry->state.session->footprint().total_bytes;
    lock.lock();
    if (!entry->is_busy && entry->last_used_us == used_us) {
      entry->bytes = bytes;
      entry->measured_for_us = used_us;
    }
  }
}

// From the account that holds the most, so that a busy one displaces only itself.
void Sessions::evict() {
  const std::int64_t per_place =
      settings_.max_bytes / std::max<std::int64_t>(settings_.max_count, 1);
  while (true) {
    std::unique_lock lock(mutex_);
    std::vector<workspace::Tenant> tenants;
    std::int64_t bytes = 0;
    for (const auto& [key, entry] : entries_) {
      if (!entry->is_busy) {
        bytes += entry->bytes;
        tenants.push_back({.id = entry->instance,
                           .account_id = entry->account_id,
                           .weight = entry->bytes + per_place,
                           .last_used_us = entry->last_used_us,
                           .is_idle = true});
      }
    }
    if (bytes <= settings_.max_bytes && std::ssize(tenants) <= settings_.max_count) {
      return;
    }
    const std::optional<std::string> victim = workspace::choose_victim(tenants);
    lock.unlock();
    end_those([&](const Entry& entry) { return !entry.is_busy && entry.instance == victim; });
    log::info("session_evicted", {{"idle_bytes", bytes}, {"idle_sessions", tenants.size()}});
  }
}

Status Sessions::follow_records() {
  const Millis now = steady_ms();
  if (now >= next_records_purge_) {
    next_records_purge_ = now + kHour;
    TRY_OK(records_.remove_older_than(system_clock().now() - kRecordLifetime));
  }
  // Listed before the read, which may not yet show a session that begins meanwhile.
  const Entries idle = now >= next_records_check_ ? idle_entries() : Entries();
  if (idle.empty()) {
    return {};
  }
  next_records_check_ = now + kRecordsCheckInterval;
  std::set<std::string> listed;
  UnixMillis since = INT64_MAX;
  for (const auto& entry : idle) {
    listed.insert(entry->instance);
    since = std::min(since, entry->recorded_after);
  }
  TRY(const std::set<std::string> newest, records_.own_instances(since));
  end_those([&](const Entry& entry) {
    return !entry.is_busy && listed.contains(entry.instance) && !newest.contains(entry.instance);
  });
  return {};
}

}  // namespace sandgate::execution

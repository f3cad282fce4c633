// The lasting sessions of this server. It finds the one that a run names, and ends those that are
// idle too long, deleted, replaced on another server, or too much for the memory.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/periodic.h"
#include "executor/local/queue.h"
#include "executor/sandboxes.h"
#include "executor/settings.h"
#include "gateway/execution/secrets/secrets.h"
#include "gateway/execution/sessions/session_records.h"

namespace sandgate::execution {

// A session, with what each of its runs leaves for the next.
struct SessionState {
  std::unique_ptr<executor::Session> session;
  std::int64_t memory_bytes = 0;  // 0 before the first run.
  // Its processes may hold any of these, whatever has been changed or removed since.
  std::vector<Secret> secrets_seen;
  bool replaces_lost = false;  // Until a run has said so.
};

// Thread-safe. What is passed in must outlive it.
class Sessions {
  struct Entry;

 public:
  // The sole right to run in a session, which is idle from the end of it.
  class Turn {
   public:
    Turn(Sessions& owner, std::shared_ptr<Entry> entry,
         std::unique_ptr<executor::FairQueue::Slot> slot);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    [[nodiscard]] SessionState& state() const;
    // The next run gets a new one, and is told so.
    void end_session();

   private:
    Sessions& owner_;
    std::shared_ptr<Entry> entry_;
    std::unique_ptr<executor::FairQueue::Slot> slot_;
  };

  Sessions(executor::Sandboxes& sandboxes, executor::Workspaces& workspaces,
           SessionRecords& records, const executor::IdleSettings& settings);
  Sessions(const Sessions&) = delete;
  Sessions& operator=(const Sessions&) = delete;
  ~Sessions();

  // Waits for the session's earlier runs, for a bounded time, and then gives kConflict.
  Result<std::unique_ptr<Turn>> enter(const SessionKey& key, const std::string& account_id,
                                      const std::function<bool()>& should_stop);
  // `keys` is as for SessionRecords::remove(). Other servers follow within seconds.
  Status close(const SessionKey& keys);

 private:
  using Entries = std::vector<std::shared_ptr<Entry>>;

  // Takes the entries that `is_over` picks out of the table, and closes their sandboxes.
  void end_those(const std::function<bool(const Entry&)>& is_over);
  Entries idle_entries();
  Status sweep();
  void measure();
  void evict();
  Status follow_records();

  executor::Sandboxes& sandboxes_;
  executor::Workspaces& workspaces_;
  SessionRecords& records_;
  const executor::IdleSettings settings_;
  executor::FairQueue turns_;
  std::mutex mutex_;
  std::map<SessionKey, std::shared_ptr<Entry>> entries_;
  Millis next_records_check_ = 0;
  Millis next_records_purge_;
  std::unique_ptr<Periodic> sweeper_;
};

}  // namespace sandgate::execution

// What is stored of the sandboxes that E2B's SDKs make, and shared between nodes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/caller.h"
#include "common/clock.h"
#include "common/database.h"
#include "common/json.h"
#include "common/keyring.h"

namespace sandgate::execution {

constexpr Millis kUsualRetention = 30 * kDay;
// For one that stopped without being asked to, so that its owner can still fetch its files.
constexpr Millis kRetentionAfterStop = kDay;

struct MachineOptions {
  std::string template_id;
  Json metadata = Json::object();
  Json variables = Json::object();
  std::int64_t memory_bytes = 0;
  Millis timeout = 0;
  bool pauses_at_timeout = false;
  bool resumes_on_use = false;
  Millis retention = kUsualRetention;
  std::optional<std::vector<std::string>> only_hosts;  // Of those that the account may reach.
};

struct MachineRecord {
  std::string id;
  Caller payer;  // Whoever started it last.
  MachineOptions options;
  std::string holder;
  bool is_running = false;
  UnixMillis started_at = 0;
  UnixMillis end_at = 0;
  UnixMillis due_at = 0;
};

struct DueMachine {
  std::string id;
  std::string user_id;
  bool is_running = false;
};

// Thread-safe. Each change says whether the record was still in the state that it is for.
class MachineRecords {
 public:
  MachineRecords(Database& database, Keyring& keyring) : database_(database), keyring_(keyring) {}

  Status insert(const MachineRecord& record);
  Result<std::optional<MachineRecord>> find(const std::string& id);
  Result<std::vector<MachineRecord>> of_user(const std::string& user_id);
  Result<std::vector<DueMachine>> some_due(UnixMillis now);

  Result<bool> mark_resumed(const MachineRecord& record);
  // Only while `holder` runs it.
  Result<bool> mark_paused(const std::string& id, const std::string& holder, UnixMillis due_at);
  Result<bool> keep_alive(const std::string& id, const std::string& holder, UnixMillis due_at);
  Result<bool> set_end(const std::string& id, UnixMillis end_at);
  // Those that run and are due by `now`: their node has died.
  Status pause_orphans(UnixMillis now);
  Result<bool> remove(const std::string& id, UnixMillis if_due_by = INT64_MAX);
  Status erase_user(const std::string& user_id);

 private:
  Result<std::string> seal(const MachineRecord& record);
  Result<MachineRecord> record_of(const Row& row);
  Result<bool> change(Sql sql, SqlValues values);

  Database& database_;
  Keyring& keyring_;
};

}  // namespace sandgate::execution

#include "gateway/execution/machines/machine_records.h"

#include <fmt/core.h>

// In the order that record_of() reads.
#define SANDGATE_SELECT_MACHINES \
  "SELECT id, user_id, holder, is_running, started_at, end_at, due_at, sealed FROM machines "

namespace sandgate::execution {
namespace {

constexpr std::int64_t kMaxMachinesOfUser = 1000;

std::string context_of(const std::string& id) { return "machine/1/" + id; }

}  // namespace

Result<std::string> MachineRecords::seal(const MachineRecord& record) {
  const MachineOptions& options = record.options;
  const Json described = Json::object(
      {{"account_id", record.payer.account_id},
       {"key_id", record.payer.key_id},
       {"template", options.template_id},
       {"metadata", options.metadata},
       {"variables", options.variables},
       {"memory_bytes", options.memory_bytes},
       {"timeout", options.timeout},
       {"pauses_at_timeout", options.pauses_at_timeout},
       {"resumes_on_use", options.resumes_on_use},
       {"retention", options.retention},
       {"only_hosts", options.only_hosts ? Json::strings(*options.only_hosts) : Json()}});
  return keyring_.seal(record.payer.user_id, context_of(record.id), described.dump());
}

Result<MachineRecord> MachineRecords::record_of(const Row& row) {
  TRY(const std::string text, keyring_.unseal(row.text(1), context_of(row.text(0)), row.blob(7)));
  TRY(const Json stored, Json::parse(text));
  MachineRecord record{.id = row.text(0),
                       .payer = {.account_id = stored["account_id"].as_string(),
                                 .user_id = row.text(1),
                                 .key_id = stored["key_id"].as_string()},
                       .options = {.template_id = stored["template"].as_string(),
                                   .metadata = stored["metadata"],
                                   .variables = stored["variables"],
                                   .memory_bytes = stored["memory_bytes"].as_int(),
                                   .timeout = stored["timeout"].as_int(),
                                   .pauses_at_timeout = stored["pauses_at_timeout"].as_bool(),
                                   .resumes_on_use = stored["resumes_on_use"].as_bool(),
                                   .retention = stored["retention"].as_int()},
                       .holder = row.text(2),
                       .is_running = row.integer(3) != 0,
                       .started_at = row.integer(4),
                       .end_at = row.integer(5),
                       .due_at = row.integer(6)};
  if (stored.has("only_hosts")) {
    std::vector<std::string>& hosts = record.options.only_hosts.emplace();
    for (const Json& host : stored["only_hosts"].items()) {
      hosts.push_back(host.as_string());
    }
  }
  return record;
}

Status MachineRecords::insert(const MachineRecord& record) {
  TRY(const std::string sealed, seal(record));
  return database_.write([&](Transaction& tx) -> Status {
    TRY(const auto count,
        tx.query_one("SELECT COUNT(*) FROM machines WHERE user_id = ?1", {record.payer.user_id}));
    if (count->integer(0) >= kMaxMachinesOfUser) {
      return fail(Code::kInvalid,
                  fmt::format("A user can have {} sandboxes, with the paused ones. Kill some first",
                              kMaxMachinesOfUser));
    }
    TRY_OK(
        tx.execute("INSERT INTO machines (id, user_id, holder, is_running, started_at, end_at, "
                   "due_at, sealed) "
                   "VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7)",
                   {record.id, record.payer.user_id, record.holder, record.started_at,
                    record.end_at, record.due_at, Blob{sealed}}));
    return {};
  });
}

Result<std::optional<MachineRecord>> MachineRecords::find(const std::string& id) {
  TRY(const std::optional<Row> row, database_.read([&](Transaction& tx) {
    return tx.query_one(SANDGATE_SELECT_MACHINES "WHERE id = ?1", {id});
  }));
  if (!row) {
    return std::nullopt;
  }
  return record_of(*row);
}

Result<std::vector<MachineRecord>> MachineRecords::of_user(const std::string& user_id) {
  TRY(const std::vector<Row> rows, database_.read([&](Transaction& tx) {
    return tx.query(SANDGATE_SELECT_MACHINES "WHERE user_id = ?1 ORDER BY started_at, id",
                    {user_id});
  }));
  std::vector<MachineRecord> records;
  for (const Row& row : rows) {
    TRY(records.emplace_back(), record_of(row));
  }
  return records;
}

Result<std::vector<DueMachine>> MachineRecords::some_due(UnixMillis now) {
  TRY(const std::vector<Row> rows, database_.read([&](Transaction& tx) {
    return tx.query("SELECT id, user_id, is_running FROM machines WHERE due_at <= ?1 LIMIT 100",
                    {now});
  }));
  std::vector<DueMachine> due;
  due.reserve(rows.size());
  for (const Row& row : rows) {
    due.push_back({.id = row.text(0), .user_id = row.text(1), .is_running = row.integer(2) != 0});
  }
  return due;
}

Result<bool> MachineRecords::change(Sql sql, SqlValues values) {
  TRY(const std::int64_t changed,
      database_.write([&](Transaction& tx) { return tx.execute(sql, values); }));
  return changed > 0;
}

Result<bool> MachineRecords::mark_resumed(const MachineRecord& record) {
  TRY(const std::string sealed, seal(record));
  return change(
      "UPDATE machines SET is_running = 1, holder = ?2, started_at = ?3, end_at = ?4, due_at = ?5, "
      "sealed = ?6 WHERE id = ?1 AND is_running = 0",
      {record.id, record.holder, record.started_at, record.end_at, record.due_at, Blob{sealed}});
}

Result<bool> MachineRecords::mark_paused(const std::string& id, const std::string& holder,
                                         UnixMillis due_at) {
  return change(
      "UPDATE machines SET is_running = 0, end_at = ?3, due_at = ?4 WHERE id = ?1 AND holder = ?2 "
      "AND is_running = 1",
      {id, holder, system_clock().now(), due_at});
}

Result<bool> MachineRecords::keep_alive(const std::string& id, const std::string& holder,
                                        UnixMillis due_at) {
  return change("UPDATE machines SET due_at = ?3 WHERE id = ?1 AND holder = ?2 AND is_running = 1",
                {id, holder, due_at});
}

Result<bool> MachineRecords::set_end(const std::string& id, UnixMillis end_at) {
  return change("UPDATE machines SET end_at = ?2 WHERE id = ?1 AND is_running = 1", {id, end_at});
}

// Whether it was to be paused at its timeout is sealed, so its files get the full time.
Status MachineRecords::pause_orphans(UnixMillis now) {
  const UnixMillis paused_at = system_clock().now();
  TRY_OK(
      change("UPDATE machines SET is_running = 0, holder = '', end_at = ?2, due_at = ?3 WHERE "
             "is_running = 1 AND due_at <= ?1",
             {now, paused_at, paused_at + kUsualRetention}));
  return {};
}

Result<bool> MachineRecords::remove(const std::string& id, UnixMillis if_due_by) {
  return change("DELETE FROM machines WHERE id = ?1 AND due_at <= ?2", {id, if_due_by});
}

Status MachineRecords::erase_user(const std::string& user_id) {
  TRY_OK(change("DELETE FROM machines WHERE user_id = ?1", {user_id}));
  return {};
}

}  // namespace sandgate::execution

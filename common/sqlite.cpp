#include <sqlite3.h>

#include <cerrno>
#include <unordered_map>

#include "common/clock.h"
#include "common/connection_pool.h"
#include "common/database.h"
#include "common/disk_space.h"
#include "common/group_commit.h"
#include "common/migrate.h"

namespace sandgate {
namespace {

constexpr int kLockWaitMs = 2000;
constexpr std::int64_t kPageBytes = 4096;
constexpr std::int64_t kLogPagesWhenShort = 16;
// All that users store is sealed, and so is a blob. The ledger's blobs are hashes, and smaller.
constexpr std::int64_t kSmallestContent = 256;
constexpr int kMaxTriesOnFullDisk = 40;  // Enough to use every piece of the reserve.

std::int64_t blob_bytes(std::span<const SqlValue> values) {
  std::int64_t bytes = 0;
  for (const SqlValue& value : values) {
    bytes += value.type == SqlValue::Type::kBlob ? std::ssize(value.bytes) : 0;
  }
  return bytes;
}

// Deleted rows leave the file at its size, and later rows fill the gaps.
Result<std::int64_t> reusable_bytes(Transaction& transaction) {
  TRY(const auto row, transaction.query_one("PRAGMA freelist_count"));
  return row->integer(0) * kPageBytes;
}

void bind(sqlite3_stmt* statement, int index, const SqlValue& value) {
  // SQLite reads a null pointer as NULL, not as an empty value.
  const char* bytes = value.bytes.empty() ? "" : value.bytes.data();
  switch (value.type) {
    case SqlValue::Type::kNull:
      sqlite3_bind_null(statement, index);
      break;
    case SqlValue::Type::kInteger:
      sqlite3_bind_int64(statement, index, value.integer);
      break;
    case SqlValue::Type::kText:
      sqlite3_bind_text64(statement, index, bytes, value.bytes.size(), SQLITE_STATIC, SQLITE_UTF8);
      break;
    case SqlValue::Type::kBlob:
      sqlite3_bind_blob64(statement, index, bytes, value.bytes.size(), SQLITE_STATIC);
      break;
  }
}

void read_row(sqlite3_stmt* statement, Row& row) {
  row.cells.resize(sqlite3_column_count(statement));
  int column = 0;
  for (Row::Cell& cell : row.cells) {
    const int type = sqlite3_column_type(statement, column);
    cell.is_null = type == SQLITE_NULL;
    cell.integer = type == SQLITE_INTEGER ? sqlite3_column_int64(statement, column) : 0;
    cell.bytes.clear();
    if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
      if (const void* bytes = sqlite3_column_blob(statement, column)) {
        cell.bytes.assign(static_cast<const char*>(bytes), sqlite3_column_bytes(statement, column));
      }
    }
    ++column;
  }
}

class SqliteConnection : public DatabaseConnection {
 public:
  static Result<std::unique_ptr<SqliteConnection>> open(const std::string& path,
                                                        std::string_view settings) {
    auto connection = std::make_unique<SqliteConnection>();
    constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path.c_str(), &connection->handle_, kFlags, nullptr) != SQLITE_OK) {
      return connection->last_failure();
    }
    sqlite3_busy_timeout(connection->handle_, kLockWaitMs);
    TRY_OK(connection->execute_script(settings));
    return connection;
  }

  SqliteConnection() = default;
  SqliteConnection(const SqliteConnection&) = delete;
  SqliteConnection& operator=(const SqliteConnection&) = delete;
  ~SqliteConnection() override {
    for (const auto& [text, statement] : statements_) {
      sqlite3_finalize(statement);
    }
    for (const auto& [text, statement] : built_statements_) {
      sqlite3_finalize(statement);
    }
    sqlite3_close(handle_);
  }

  Result<std::int64_t> execute(Sql sql, SqlValues values = {}) override {
    TRY_OK(for_each(sql, values, nullptr));
    return sqlite3_changes64(handle_);
  }

  Status for_each(Sql sql, SqlValues values, const Visitor& visit) override {
    return run(statements_[sql.text], sql.text, values, visit);
  }

  Status run_built(const std::string& sql, std::span<const SqlValue> values,
                   const Visitor& visit) override {
    return run(built_statements_[sql], sql.c_str(), values, visit);
  }

  Status execute_script(std::string_view script) override {
    if (sqlite3_exec(handle_, std::string(script).c_str(), nullptr, nullptr, nullptr) != 0) {
      return last_failure();
    }
    return {};
  }

  Status begin(Durability durability) override {
    if (durability != durability_) {
      TRY_OK(execute_script(durability == Durability::kSynced ? "PRAGMA synchronous = FULL"
                                                              : "PRAGMA synchronous = NORMAL"));
      durability_ = durability;
    }
    TRY_OK(execute("BEGIN IMMEDIATE"));
    return {};
  }

  Status begin_read() override {
    TRY_OK(execute("BEGIN"));
    return {};
  }

  [[nodiscard]] bool in_transaction() const override {
    return sqlite3_get_autocommit(handle_) == 0;
  }

  [[nodiscard]] bool is_alone() const override { return true; }

  // For the writer only.
  Status obey(DiskSpace& disk) {
    disk_ = &disk;
    sqlite3_wal_hook(handle_, checkpoint_if_due, &disk);
    return execute_script("PRAGMA journal_size_limit = " + std::to_string(2 * disk.log_bytes()));
  }

  void allow_on_full_disk() override { is_content_checked_ = false; }
  void check_content() { is_content_checked_ = true; }
  // Any thread may ask.
  [[nodiscard]] std::int64_t times_disk_was_full() const { return times_disk_was_full_; }

 private:
  // After a checkpoint the log starts again from its beginning, and so needs no new space.
  static int checkpoint_if_due(void* space, sqlite3* handle, const char* name, int log_pages) {
    const auto& disk = *static_cast<const DiskSpace*>(space);
    if (log_pages >= (disk.is_short() ? kLogPagesWhenShort : disk.log_bytes() / kPageBytes)) {
      sqlite3_wal_checkpoint(handle, name);
    }
    return SQLITE_OK;
  }

  Status admit_content(std::int64_t bytes) {
    if (disk_ == nullptr || !is_content_checked_ || bytes < kSmallestContent ||
        disk_->check_content(bytes, 0)) {
      return {};
    }
    TRY(const std::int64_t reusable, reusable_bytes(*this));
    return disk_->check_content(bytes, reusable);
  }

  // Prepares `statement` the first time.
  Status run(sqlite3_stmt*& statement, const char* sql, std::span<const SqlValue> values,
             const Visitor& visit) {
    TRY_OK(admit_content(blob_bytes(values)));
    if (statement == nullptr && sqlite3_prepare_v3(handle_, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                                   &statement, nullptr) != SQLITE_OK) {
      return last_failure();
    }
    CHECK_INVARIANT(std::cmp_less_equal(sqlite3_bind_parameter_count(statement), values.size()));
    int index = 0;
    for (const SqlValue& value : values) {
      bind(statement, ++index, value);
    }
    // Also after an exception: a statement left half run would keep its snapshot for good.
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> reset(statement, sqlite3_reset);
    return step_through(statement, visit);
  }

  Status step_through(sqlite3_stmt* statement, const Visitor& visit) {
    Row row;
    int step = sqlite3_step(statement);
    for (; step == SQLITE_ROW; step = sqlite3_step(statement)) {
      if (visit) {
        read_row(statement, row);
        TRY_OK(visit(row));
      }
    }
    return step == SQLITE_DONE ? Status() : last_failure();
  }

  [[nodiscard]] Failure last_failure() {
    const std::string cause = sqlite3_errmsg(handle_);
    const int code = sqlite3_errcode(handle_);
    if (code == SQLITE_FULL || (code == SQLITE_IOERR && sqlite3_system_errno(handle_) == ENOSPC)) {
      ++times_disk_was_full_;
      return fail_retry(Code::kUnavailable, "The server's disk is full, so nothing can be stored.",
                        "disk_full", kSecond);
    }
    switch (code) {
      case SQLITE_CONSTRAINT:
        return fail(Code::kConflict, "The database refused: " + cause);
      case SQLITE_BUSY:
      case SQLITE_LOCKED:
      case SQLITE_IOERR:
      case SQLITE_CANTOPEN:
      case SQLITE_READONLY:
      case SQLITE_NOMEM:
      case SQLITE_PROTOCOL:
        return fail_retry(Code::kUnavailable, "The database is unavailable: " + cause,
                          "database_unavailable", kSecond);
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        return fail(Code::kCorrupt, "The database is damaged: " + cause);
      default:
        return fail(Code::kInternal, "Database error: " + cause);
    }
  }

  sqlite3* handle_ = nullptr;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;  // By the address of the literal.
  std::unordered_map<std::string, sqlite3_stmt*> built_statements_;
  std::optional<Durability> durability_;
  DiskSpace* disk_ = nullptr;
  bool is_content_checked_ = true;
  std::atomic<std::int64_t> times_disk_was_full_ = 0;
};

bool configure_library() {
  // Counting allocations takes a lock that all connections share.
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  // Or each RETURNING would set up twenty pages of cache for its one row.
  sqlite3_config(SQLITE_CONFIG_PAGECACHE, nullptr, 0, 0);
  return true;
}

class SqliteDatabase : public Database {
 public:
  SqliteDatabase(const std::string& path, std::unique_ptr<SqliteConnection> writer, DiskSpace* disk)
      : disk_(disk),
        writer_(std::move(writer)),
        group_commit_(*writer_),
        readers_([path] { return SqliteConnection::open(path, "PRAGMA query_only = ON"); }) {}

  Status check_room() override {
    const std::int64_t bytes = disk_ == nullptr ? 0 : disk_->log_bytes() / 4;
    if (disk_ == nullptr || disk_->check_content(bytes, 0)) {
      return {};
    }
    TRY(const std::int64_t reusable,
        read([](Transaction& snapshot) { return reusable_bytes(snapshot); }));
    return disk_->check_content(bytes, reusable);
  }

 protected:
  Status run_read(const Body& body) override { return readers_.short_reads.read(nullptr, body); }

  Status run_look_up(const Body& body) override {
    return readers_.short_reads.read(nullptr, body, /*is_instant=*/true);
  }

  Status run_report(const std::string& owner, const Body& body) override {
    return readers_.reports.read(&owner, body);
  }

  Status run_write(const Body& body, Durability durability) override {
    const Body checked = [&](Transaction& transaction) {
      writer_->check_content();
      return body(transaction);
    };
    for (int tries = 1;; ++tries) {
      // A full disk undoes the whole group, and so also writes whose own error does not name it.
      const std::int64_t before = writer_->times_disk_was_full();
      Status written = group_commit_.write(checked, durability);
      const bool lacked_room = !written && written.error().code == Code::kUnavailable &&
                               writer_->times_disk_was_full() != before;
      if (!lacked_room || disk_ == nullptr || tries == kMaxTriesOnFullDisk ||
          !disk_->spend_reserve()) {
        return written;
      }
    }
  }

 private:
  DiskSpace* disk_;
  std::unique_ptr<SqliteConnection> writer_;
  GroupCommit group_commit_;
  ReaderPools readers_;
};

Result<std::unique_ptr<SqliteConnection>> open_first_connection(const std::string& path,
                                                                std::string_view settings) {
  [[maybe_unused]] static const bool is_configured = configure_library();
  return SqliteConnection::open(path, settings);
}

}  // namespace

Result<std::vector<Row>> query_on_full_disk(const std::string& path, Sql sql) {
  // In this mode SQLite keeps the index of its log in memory, and not in a new file.
  TRY(const auto connection, open_first_connection(path, "PRAGMA locking_mode = EXCLUSIVE"));
  return connection->query(sql);
}

Result<std::unique_ptr<Database>> open_sqlite(const std::string& path, DiskSpace* disk) {
  TRY(auto writer, open_first_connection(path,
                                         "PRAGMA journal_mode = WAL;"
                                         "PRAGMA foreign_keys = ON;"
                                         "PRAGMA temp_store = MEMORY;"
                                         "PRAGMA cache_size = -8192;"
                                         "PRAGMA wal_autocheckpoint = 4000;"
                                         "PRAGMA journal_size_limit = 33554432"));
  if (disk != nullptr) {
    TRY_OK(writer->obey(*disk));
  }
  auto database = std::make_unique<SqliteDatabase>(path, std::move(writer), disk);
  TRY_OK(migrate(*database, "sqlite"));
  return database;
}

}  // namespace sandgate

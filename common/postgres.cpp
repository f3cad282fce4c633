#include "common/postgres.h"

#include <endian.h>
#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/clock.h"
#include "common/connection_pool.h"
#include "common/group_commit.h"
#include "common/log.h"
#include "common/migrate.h"
#include "common/postgres_address.h"
#include "common/text.h"

namespace sandgate {
namespace {

constexpr int kBinary = 1;

constexpr Oid kInferred = 0;
constexpr Oid kBool = 16;
constexpr Oid kBytea = 17;
constexpr Oid kInt8 = 20;
constexpr Oid kInt2 = 21;
constexpr Oid kInt4 = 23;
constexpr Oid kText = 25;
constexpr Oid kNumeric = 1700;

// Commits are always synced: the database can crash apart from this process, and must not forget a
// hold whose request is still running. A node that freezes while it has a lock is cut off.
// A table such as the holds is nearly empty when a statement is planned, and then fills with dead
// rows. Only a plain index scan learns to skip those. Forbidding the others makes some plans look
// costly enough to compile, which they are not.
constexpr const char* kWriterSettings =
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;"
    "SET synchronous_commit = on; SET lock_timeout = '5s';"
    "SET idle_in_transaction_session_timeout = '15s'; SET client_min_messages = error";
constexpr const char* kBeginWriteBeside = "BEGIN ISOLATION LEVEL READ COMMITTED";
// One lock for all of these gives the stores the same serial order that SQLite does.
constexpr const char* kBeginWrite =
    "BEGIN ISOLATION LEVEL READ COMMITTED;"
    "SELECT pg_advisory_xact_lock(hashtext('sandgate'), hashtext(current_schema()))";
constexpr const char* kBeginRead = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

Failure unavailable(std::string_view cause) {
  return fail_retry(Code::kUnavailable, fmt::format("The database is unavailable: {}", cause),
                    "database_unavailable", kSecond);
}

// The details of a message may quote values or name the server, so only its kind is passed on.
Failure failure_of(const PGresult* reply) {
  const char* field = PQresultErrorField(reply, PG_DIAG_SQLSTATE);
  if (field == nullptr) {
    return unavailable("the connection was lost");
  }
  const std::string_view kind = std::string_view(field).substr(0, 2);
  const std::string cause = PQresultErrorField(reply, PG_DIAG_MESSAGE_PRIMARY);
  if (kind == "23") {
    return fail(Code::kConflict, "The database refused: " + cause);
  }
  if (kind == "22") {
    return fail(Code::kInvalid, "A value is out of range, holds NUL or is not UTF-8");
  }
  constexpr std::array kPassingKinds = {"08", "25", "40", "53", "55", "57", "58"};
  if (std::ranges::find(kPassingKinds, kind) != kPassingKinds.end()) {
    return unavailable(cause);
  }
  return fail(Code::kInternal, "Database error: " + cause);
}

bool is_success(const Reply& reply) {
  const ExecStatusType status = PQresultStatus(reply.get());
  return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE;
}

std::int64_t signed_big_endian(std::string_view bytes) {
  std::uint64_t number = static_cast<signed char>(bytes.front()) < 0 ? ~std::uint64_t{0} : 0;
  for (const char byte : bytes) {
    number = number << 8 | static_cast<unsigned char>(byte);
  }
  return static_cast<std::int64_t>(number);
}

void read_row(const PGresult* reply, int index, Row& row) {
  row.cells.resize(PQnfields(reply));
  int column = 0;
  for (Row::Cell& cell : row.cells) {
    const Oid type = PQftype(reply, column);
    CHECK_INVARIANT(type != kNumeric);  // A SUM lacks its CAST.
    const std::string_view bytes(PQgetvalue(reply, index, column),
                                 PQgetlength(reply, index, column));
    const bool is_integer = type == kInt8 || type == kInt4 || type == kInt2 || type == kBool;
    cell.is_null = PQgetisnull(reply, index, column) == 1;
    cell.integer = is_integer && !cell.is_null ? signed_big_endian(bytes) : 0;
    cell.bytes = is_integer ? std::string_view() : bytes;
    ++column;
  }
}

Status visit_rows(const Reply& reply, const DatabaseConnection::Visitor& visit) {
  if (!is_success(reply)) {
    return failure_of(reply.get());
  }
  Row row;
  for (int index = 0; visit && index < PQntuples(reply.get()); ++index) {
    read_row(reply.get(), index, row);
    TRY_OK(visit(row));
  }
  return {};
}

// Bound values in libpq's binary form. It points into itself and into the values.
struct Parameters {
  explicit Parameters(std::span<const SqlValue> values) : formats(values.size(), kBinary) {
    integers.reserve(values.size());
    for (const SqlValue& value : values) {
      if (value.type == SqlValue::Type::kNull) {
        add(kInferred, nullptr, 0);
      } else if (value.type == SqlValue::Type::kInteger) {
        const std::uint64_t& number = integers.emplace_back(htobe64(value.integer));
        add(kInt8, reinterpret_cast<const char*>(&number), sizeof number);
      } else {
        add(value.type == SqlValue::Type::kText ? kText : kBytea,
            value.bytes.empty() ? "" : value.bytes.data(), value.bytes.size());
      }
    }
  }

  void add(Oid type, const char* bytes, std::size_t length) {
    types.push_back(type);
    pointers.push_back(bytes);
    lengths.push_back(static_cast<int>(length));
  }

  [[nodiscard]] int count() const { return static_cast<int>(types.size()); }

  std::vector<int> formats;
  std::vector<std::uint64_t> integers;
  std::vector<Oid> types;
  std::vector<const char*> pointers;
  std::vector<int> lengths;
};

std::string with_dollar_placeholders(std::string_view sql) {
  std::string text(sql);
  for (std::size_t at = text.find('?'); at != std::string::npos; at = text.find('?', at + 1)) {
    if (text[at + 1] >= '1' && text[at + 1] <= '9') {
      text[at] = '$';
    }
  }
  return text;
}

class PostgresConnection : public DatabaseConnection {
 public:
  PostgresConnection(PostgresAddress address, const char* settings,
                     const char* begin_write = kBeginWrite)
      : address_(std::move(address)), settings_(settings), begin_write_(begin_write) {}

  // The error is for the operator: it names the server.
  Status connect() {
    prepared_.clear();
    handle_.reset(address_.connect());
    if (!is_connected()) {
      return unavailable(trim(PQerrorMessage(handle_.get())));
    }
    PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);
    return execute_script(settings_);
  }

  // That a connection died while it was idle, or that its server is no longer the primary, shows
  // only when it is used.
  Status begin_with(const char* command) {
    if (is_connected()) {
      Status begun = execute_script(command);
      if (is_connected() && !is_read_only()) {
        return begun;
      }
    }
    if (const Status connected = connect(); !connected) {
      log::warn("database_unreachable", {{"error", connected.error().message}});
      return unavailable("it takes no connection");
    }
    return execute_script(command);
  }

  Status begin(Durability /*durability*/) override { return begin_with(begin_write_); }
  Status begin_read() override { return begin_with(kBeginRead); }

  [[nodiscard]] bool in_transaction() const override {
    const PGTransactionStatusType status = PQtransactionStatus(handle_.get());
    return status == PQTRANS_INTRANS || status == PQTRANS_INERROR || status == PQTRANS_ACTIVE;
  }

  [[nodiscard]] bool is_alone() const override { return false; }

  Result<std::int64_t> execute(Sql sql, SqlValues values = {}) override {
    TRY(const Reply reply, run(sql.text, values));
    TRY_OK(visit_rows(reply, nullptr));
    // COMMIT after an error that a body swallowed reports success, though it undid everything.
    if (sql.text == std::string_view("COMMIT") &&
        PQcmdStatus(reply.get()) != std::string_view("COMMIT")) {
      return fail(Code::kInternal, "The database undid a transaction that had failed");
    }
    return parse_int(PQcmdTuples(reply.get())).value_or(0);
  }

  Status for_each(Sql sql, SqlValues values, const Visitor& visit) override {
    TRY(const Reply reply, run(sql.text, values));
    return visit_rows(reply, visit);
  }

  Status execute_script(std::string_view script) override {
    return visit_rows(Reply(PQexec(handle_.get(), std::string(script).c_str()), PQclear), nullptr);
  }

  Status run_built(const std::string& sql, std::span<const SqlValue> values,
                   const Visitor& visit) override {
    const Parameters bound(values);
    TRY(const char* name, prepare(sql, bound));
    if (PQsendQueryPrepared(handle_.get(), name, bound.count(), bound.pointers.data(),
                            bound.lengths.data(), bound.formats.data(), kBinary) != 1) {
      return failure_of(nullptr);
    }
    PQsetSingleRowMode(handle_.get());
    Status status;
    while (const Reply reply{PQgetResult(handle_.get()), PQclear}) {
      status = status ? visit_rows(reply, visit) : status;
    }
    return status;
  }

 private:
  [[nodiscard]] bool is_connected() const { return PQstatus(handle_.get()) == CONNECTION_OK; }

  // After a failover the old primary may live on, read-only. Writes to it would fail for good, and
  // reads from it would miss what the new primary has, such as that a key was revoked.
  [[nodiscard]] bool is_read_only() const {
    const char* setting = PQparameterStatus(handle_.get(), "default_transaction_read_only");
    return setting != nullptr && setting == std::string_view("on");
  }

  // One statement for each pattern of types, since a NULL brings none of its own.
  Result<const char*> prepare(std::string_view sql, const Parameters& bound) {
    std::pair key(std::string(sql), bound.types);
    if (const auto known = prepared_.find(key); known != prepared_.end()) {
      return known->second.c_str();
    }
    std::string name = fmt::format("s{}", prepared_.size());
    const Reply reply(PQprepare(handle_.get(), name.c_str(), with_dollar_placeholders(sql).c_str(),
                                bound.count(), bound.types.data()),
                      PQclear);
    TRY_OK(visit_rows(reply, nullptr));
    return prepared_.emplace(std::move(key), std::move(name)).first->second.c_str();
  }

  Result<Reply> run(const char* sql, std::span<const SqlValue> values) {
    const Parameters bound(values);
    // In a failed transaction nothing can be prepared, so ROLLBACK has to go as it is.
    if (PQtransactionStatus(handle_.get()) == PQTRANS_INERROR && values.empty()) {
      return Reply(PQexec(handle_.get(), sql), PQclear);
    }
    TRY(const char* name, prepare(sql, bound));
    return Reply(PQexecPrepared(handle_.get(), name, bound.count(), bound.pointers.data(),
                                bound.lengths.data(), bound.formats.data(), kBinary),
                 PQclear);
  }

  PostgresAddress address_;
  const char* settings_;
  const char* begin_write_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> handle_{nullptr, PQfinish};
  std::map<std::pair<std::string, std::vector<Oid>>, std::string> prepared_;
};

class PostgresDatabase : public Database {
 public:
  explicit PostgresDatabase(const PostgresAddress& address)
      : writer_(address, kWriterSettings),
        group_commit_(writer_),
        side_writer_(address, kWriterSettings, kBeginWriteBeside),
        side_group_commit_(side_writer_),
        readers_([address] {
          return std::make_unique<PostgresConnection>(address, "SET lock_timeout = '5s'");
        }) {}

  Status connect() { return writer_.connect(); }

 protected:
  Status run_read(const Body& body) override { return readers_.short_reads.read(nullptr, body); }

  Status run_report(const std::string& owner, const Body& body) override {
    return readers_.reports.read(&owner, body);
  }

  Status run_write(const Body& body, Durability durability) override {
    return group_commit_.write(body, durability);
  }

  Status run_write_beside(const Body& body, Durability durability) override {
    return side_group_commit_.write(body, durability);
  }

 private:
  PostgresConnection writer_;
  GroupCommit group_commit_;
  PostgresConnection side_writer_;
  GroupCommit side_group_commit_;
  ReaderPools readers_;
};

}  // namespace

Result<std::unique_ptr<Database>> open_postgres(const std::string& url) {
  TRY(const PostgresAddress address, PostgresAddress::parse(url));
  auto database = std::make_unique<PostgresDatabase>(address);
  if (Status connected = database->connect(); !connected) {
    return fail(connected.error().code, connected.error().message + address.advice());
  }
  TRY_OK(migrate(*database, "postgres"));
  return database;
}

}  // namespace sandgate

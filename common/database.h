// The database handle that the stores share. Their SQL must mean the same on SQLite and PostgreSQL.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/result.h"

namespace sandgate {

class DiskSpace;

// Literal text with ?1, ?2 for bound values. Being consteval, it cannot be built from user input.
struct Sql {
  consteval Sql(const char* literal) : text(literal) {}
  const char* text;
};

// A statement for any number of rows: `row` is repeated, with commas, between the other two parts.
// Each bare ? in it takes the row's next value. None may be NULL, since PostgreSQL prepares a
// statement for each pattern of NULLs.
struct SqlRows {
  Sql before;
  Sql row;
  Sql after = "";
};

struct Blob {
  std::string_view bytes;
};

// A bound value. It borrows its text.
struct SqlValue {
  enum class Type : std::uint8_t { kNull, kInteger, kText, kBlob };

  SqlValue(std::nullptr_t) {}
  template <std::integral Integer>
  SqlValue(Integer value) : type(Type::kInteger), integer(static_cast<std::int64_t>(value)) {}
  SqlValue(std::string_view value) : type(Type::kText), bytes(value) {}
  SqlValue(const std::string& value) : type(Type::kText), bytes(value) {}
  SqlValue(const char* value) : type(Type::kText), bytes(value) {}
  SqlValue(Blob value) : type(Type::kBlob), bytes(value.bytes) {}
  template <typename T>
  SqlValue(const std::optional<T>& value) : SqlValue(value ? SqlValue(*value) : nullptr) {}

  Type type = Type::kNull;
  std::int64_t integer = 0;
  std::string_view bytes;
};

using SqlValues = std::initializer_list<SqlValue>;

struct Row {
  struct Cell {
    bool is_null = true;
    std::int64_t integer = 0;
    std::string bytes;
  };

  // NULL reads as 0 or "".
  [[nodiscard]] std::int64_t integer(std::size_t column) const { return cells[column].integer; }
  [[nodiscard]] const std::string& text(std::size_t column) const { return cells[column].bytes; }
  [[nodiscard]] const std::string& blob(std::size_t column) const { return cells[column].bytes; }
  [[nodiscard]] bool is_null(std::size_t column) const { return cells[column].is_null; }
  [[nodiscard]] std::optional<std::int64_t> optional_integer(std::size_t column) const {
    return is_null(column) ? std::nullopt : std::optional(integer(column));
  }

  std::vector<Cell> cells;
};

// A broken constraint is kConflict; a full, locked or unreachable database is kUnavailable.
// After any error, return it: PostgreSQL runs nothing more in a failed transaction.
class Transaction {
 public:
  virtual ~Transaction() = default;

  // Returns the number of rows changed.
  virtual Result<std::int64_t> execute(Sql sql, SqlValues values = {}) = 0;
  // `visit` must not run the same statement again.
  virtual Status for_each(Sql sql, SqlValues values,
                          const std::function<Status(const Row&)>& visit) = 0;
  // `rows` has the values of one row after another, and `shared` those of ?1, ?2 in the other
  // parts. Many rows take a few statements, in their order, and no rows take none. `visit` may be
  // empty, and must not use the transaction.
  virtual Status for_rows(const SqlRows& sql, SqlValues shared, std::span<const SqlValue> rows,
                          const std::function<Status(const Row&)>& visit) = 0;
  // Several statements with no bound values; for migrations.
  virtual Status execute_script(std::string_view script) = 0;

  // A large Blob is content, and is refused as "disk_full" while the disk is nearly full. This lets
  // the rest of the body write one all the same, for a deletion that has to record what remains.
  virtual void allow_on_full_disk() {}

  // True if no other write of any kind can run meanwhile, as on SQLite, which has no row locks.
  [[nodiscard]] virtual bool is_alone() const = 0;

  Result<std::vector<Row>> query(Sql sql, SqlValues values = {});
  Result<std::optional<Row>> query_one(Sql sql, SqlValues values = {});
};

enum class Durability : std::uint8_t {
  kSynced,  // On disk before write() returns.
  kLazy,    // Survives the process, but perhaps not a power cut.
};

// Thread-safe. A body takes a Transaction& and returns a Status or a Result.
class Database {
 public:
  using Body = std::function<Status(Transaction&)>;

  virtual ~Database() = default;

  // Runs on one consistent snapshot, beside any writer.
  template <typename Function>
  auto read(const Function& body) {
    return run(body, [this](const Body& erased) { return run_read(erased); });
  }

  // A read() of a few small rows by their keys. On SQLite that is quicker than a hand-over, so a
  // fiber does it on its loop.
  template <typename Function>
  auto look_up(const Function& body) {
    return run(body, [this](const Body& erased) { return run_look_up(erased); });
  }

  // A read whose time grows with the data, such as a sum or a search. It delays no read(), and the
  // reports of one `owner`, an account's id, take turns. A turn that is 30 s late is kRateLimited.
  template <typename Function>
  auto report(const std::string& owner, const Function& body) {
    return run(body, [&](const Body& erased) { return run_report(owner, erased); });
  }

  // Atomic, and serial with every other write(), also of other processes. An error undoes it.
  // Concurrent writes commit as one group, so the body may run on another thread: keep it short,
  // give it no effects outside the transaction, and do not call read() or write() from it.
  template <typename Function>
  auto write(const Function& body, Durability durability = Durability::kSynced) {
    return run(body, [&](const Body& erased) { return run_write(erased, durability); });
  }

  // A write that may run beside those of other processes, and so waits for none of them. Unless
  // Transaction::is_alone(), the body must lock the rows that it depends on, and so must every
  // write() that changes them. Otherwise the rules of write() hold.
  template <typename Function>
  auto write_beside_others(const Function& body, Durability durability) {
    return run(body, [&](const Body& erased) { return run_write_beside(erased, durability); });
  }

  // "disk_full" if content of an ordinary size may soon be refused. Ask before paying for an answer
  // that has to be stored.
  virtual Status check_room() { return {}; }

 protected:
  virtual Status run_read(const Body& body) = 0;
  virtual Status run_report(const std::string& owner, const Body& body) = 0;
  virtual Status run_write(const Body& body, Durability durability) = 0;
  virtual Status run_look_up(const Body& body) { return run_read(body); }
  virtual Status run_write_beside(const Body& body, Durability durability) {
    return run_write(body, durability);
  }

 private:
  template <typename Function, typename Runner>
  static auto run(const Function& body, const Runner& runner)
      -> std::invoke_result_t<Function, Transaction&> {
    std::invoke_result_t<Function, Transaction&> outcome = Failure(Error{});
    TRY_OK(runner([&](Transaction& transaction) -> Status {
      outcome = body(transaction);
      return outcome ? Status() : Failure(outcome.error());
    }));
    return outcome;
  }
};

// Makes the file if it is missing, and applies the migrations that it lacks. `disk`, if there is
// one, says what may be written when room is short.
Result<std::unique_ptr<Database>> open_sqlite(const std::string& path, DiskSpace* disk = nullptr);
// Reads a SQLite database as it is, and needs no free space. No other program may have it open.
Result<std::vector<Row>> query_on_full_disk(const std::string& path, Sql sql);

}  // namespace sandgate

#include "common/batched_writes.h"

#include <algorithm>

#include "tests/support/crowd.h"

namespace sandgate {
namespace {

using test::must;
using Writes = BatchedWrites<int, int>;

struct Numbers {
  Numbers() {
    must(database->write([](Transaction& transaction) {
      return transaction.execute_script("CREATE TABLE numbers (n BIGINT CHECK (n <> 1000))");
    }));
  }

  // Stores the numbers, and answers each with its double.
  Result<std::vector<int>> store(Transaction& transaction, Writes::Items items) {
    largest_batch = std::max(largest_batch, items.size());
    std::vector<SqlValue> rows;
    std::vector<int> doubles;
    for (const int* number : items) {
      rows.emplace_back(*number);
      doubles.push_back(2 * *number);
    }
    TRY_OK(transaction.for_rows({.before = "INSERT INTO numbers VALUES", .row = "(?)"}, {}, rows,
                                nullptr));
    return doubles;
  }

  std::vector<Result<int>> write_together(int first, std::size_t count) {
    std::vector<Result<int>> outcomes(count);
    test::while_writer_is_busy(*database, count, [&](std::size_t index) {
      outcomes[index] = writes.write(first + static_cast<int>(index));
    });
    return outcomes;
  }

  [[nodiscard]] std::pair<std::int64_t, std::int64_t> rows_and_distinct_rows() const {
    const auto row = must(database->read([](Transaction& transaction) {
      return transaction.query_one("SELECT COUNT(*), COUNT(DISTINCT n) FROM numbers");
    }));
    return {row->integer(0), row->integer(1)};
  }

  test::TempFolder folder;
  std::unique_ptr<Database> database = test::open_test_database(folder);
  std::size_t largest_batch = 0;
  Writes writes{*database, Durability::kLazy, std::bind_front(&Numbers::store, this)};
};

TEST_CASE_METHOD(Numbers, "writes that wait together share a body of bounded size") {
  const std::vector<Result<int>> outcomes = write_together(0, 333);
  for (int number = 0; number < 333; ++number) {
    CHECK(must(outcomes[number]) == 2 * number);
  }
  CHECK(largest_batch > 1);
  CHECK(largest_batch <= Writes::kMaxItems);
  CHECK(rows_and_distinct_rows() == std::pair<std::int64_t, std::int64_t>(333, 333));
}

TEST_CASE_METHOD(Numbers, "an item that the database refuses fails alone") {
  const std::vector<Result<int>> outcomes = write_together(980, 41);
  CHECK(largest_batch > 1);
  CHECK(test::error_of(outcomes[20]).code == Code::kConflict);
  CHECK(std::ranges::count(outcomes, true, &Result<int>::has_value) == 40);
  CHECK(rows_and_distinct_rows() == std::pair<std::int64_t, std::int64_t>(40, 40));
}

}  // namespace
}  // namespace sandgate

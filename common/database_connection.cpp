#include "common/database_connection.h"

#include <algorithm>
#include <bit>

namespace sandgate {
namespace {

// A statement takes a power of two of rows, up to this many, so that few have to be prepared.
constexpr std::size_t kMaxRowsInStatement = 64;

std::string repeat_row(const SqlRows& sql, std::size_t shared_values, std::size_t rows) {
  std::string text = sql.before.text;
  std::size_t placeholder = shared_values;
  for (std::size_t row = 0; row < rows; ++row) {
    text += row == 0 ? " " : ", ";
    for (const char letter : std::string_view(sql.row.text)) {
      text += letter;
      if (letter == '?') {
        text += std::to_string(++placeholder);
      }
    }
  }
  return text + " " + sql.after.text;
}

}  // namespace

Status DatabaseConnection::for_rows(const SqlRows& sql, SqlValues shared,
                                    std::span<const SqlValue> rows, const Visitor& visit) {
  const std::size_t width = std::ranges::count(std::string_view(sql.row.text), '?');
  CHECK_INVARIANT(width > 0 && rows.size() % width == 0);
  std::vector<SqlValue> values;
  while (!rows.empty()) {
    const std::size_t count = std::bit_floor(std::min(rows.size() / width, kMaxRowsInStatement));
    std::string& text = repeated_[{sql.before.text, sql.row.text, sql.after.text, count}];
    if (text.empty()) {
      text = repeat_row(sql, shared.size(), count);
    }
    const std::span<const SqlValue> taken = rows.first(count * width);
    values.assign(shared);
    values.insert(values.end(), taken.begin(), taken.end());
    TRY_OK(run_built(text, values, visit));
    rows = rows.subspan(taken.size());
  }
  return {};
}

}  // namespace sandgate

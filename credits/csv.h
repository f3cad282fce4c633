// CSV as spreadsheets write and read it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"

namespace sandgate::credits {

struct CsvRow {
  std::int64_t line = 0;  // Where it starts, from 1.
  std::vector<std::string> cells;
};

// Takes UTF-8 and UTF-16, with or without a byte order mark, and else assumes Windows-1252.
Result<std::string> decode_spreadsheet_text(std::string_view bytes);

enum class Cells : std::uint8_t { kOneLine, kAsWritten };

// Cells are trimmed, and with kOneLine their tabs and line breaks become spaces. Empty cells at the
// end of a row, and rows with nothing else, are left out.
Result<std::vector<CsvRow>> read_csv(std::string_view text, char delimiter,
                                     Cells cells = Cells::kOneLine);

// A comma comes last, since it also occurs inside the amounts of files with another delimiter.
constexpr std::string_view kDelimiters = "\t;|,";

// In the form that plain_name() gives. Of two columns that both match, the earlier name wins.
using ColumnNames = std::span<const std::string_view>;

// "Amount (USD)" and "account_id" become "amount" and "accountid".
std::string plain_name(std::string_view cell);
bool is_one_of(std::string_view cell, ColumnNames names);
std::optional<std::size_t> find_column(const CsvRow& row, ColumnNames names);
// Empty if the row lacks it.
std::string_view cell_of(const CsvRow& row, std::optional<std::size_t> column);

// One row with its line end. No spreadsheet takes any part of it for a formula.
std::string write_csv_row(const std::vector<std::string>& cells);

}  // namespace sandgate::credits

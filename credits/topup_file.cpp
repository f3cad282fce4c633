#include "credits/topup_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "common/text.h"
#include "credits/amount.h"
#include "credits/csv.h"

namespace sandgate::credits {
namespace {

constexpr auto kAccountNames = std::to_array<std::string_view>(
    {"accountid", "account", "accountname", "konto", "compte", "cuenta", "team", "name", "id"});
constexpr auto kAmountNames = std::to_array<std::string_view>(
    {"amount", "amountusd", "credits", "credit", "topup", "usd", "betrag", "montant", "importe"});
constexpr auto kReasonNames = std::to_array<std::string_view>(
    {"reason", "note", "notes", "comment", "memo", "description", "grund", "motif", "motivo"});
constexpr auto kTotalNames =
    std::to_array<std::string_view>({"", "total", "grandtotal", "sum", "summe", "gesamt"});

struct Table {
  char delimiter = ',';
  std::vector<CsvRow> rows;
  std::optional<std::size_t> header;  // An index into `rows`.
  std::size_t width = 3;
  std::size_t account_column = 0;
  std::size_t amount_column = 1;
  std::optional<std::size_t> reason_column = 2;
};

bool find_header(Table& table) {
  constexpr std::size_t kMaxTitleRows = 50;
  for (std::size_t index = 0; index < std::min(table.rows.size(), kMaxTitleRows); ++index) {
    const CsvRow& row = table.rows[index];
    const auto account = find_column(row, kAccountNames);
    const auto amount = find_column(row, kAmountNames);
    if (account && amount) {
      table.header = index;
      table.width = row.cells.size();
      table.account_column = *account;
      table.amount_column = *amount;
      table.reason_column = find_column(row, kReasonNames);
      return true;
    }
  }
  return false;
}

bool looks_like_amount(std::string_view cell) {
  return cell.find_first_of("0123456789") != std::string_view::npos &&
         cell.find_first_not_of("0123456789.,$ ") == std::string_view::npos;
}

// Without a header, a title could not be told from a top-up with a typing error.
bool starts_with_data(const Table& table) {
  return !table.rows.empty() && looks_like_amount(cell_of(table.rows.front(), 1));
}

Result<Table> find_table(std::string_view text) {
  std::optional<Table> headerless;
  std::optional<Error> fault;
  bool has_columns = false;
  for (const char delimiter : kDelimiters) {
    auto rows = read_csv(text, delimiter);
    if (!rows) {
      fault = rows.error();
      continue;
    }
    Table table{.delimiter = delimiter, .rows = std::move(*rows)};
    if (find_header(table)) {
      return table;
    }
    has_columns = has_columns || (!table.rows.empty() && table.rows.front().cells.size() > 1);
    if (!headerless && starts_with_data(table)) {
      headerless = std::move(table);
    }
  }
  if (headerless) {
    return std::move(*headerless);
  }
  // Quoted cells look faulty under a wrong delimiter, so a fault counts only if no other fits.
  if (fault && !has_columns) {
    return Failure(*fault);
  }
  return fail(Code::kInvalid,
              "The file has no header row with the columns `account` and `amount`, separated by "
              "commas, semicolons or tabs.",
              "invalid_file");
}

Status check_header(const Table& table, const CsvRow& header) {
  const auto is_amount = [](const std::string& cell) { return is_one_of(cell, kAmountNames); };
  const auto is_account = [&](const std::string& cell) {
    return plain_name(cell) == plain_name(header.cells[table.account_column]);
  };
  if (std::ranges::count_if(header.cells, is_amount) > 1 ||
      std::ranges::count_if(header.cells, is_account) > 1) {
    return fail(Code::kInvalid, "Two columns could be the amount, or the account: rename one.");
  }
  const std::string amount = to_lower(header.cells[table.amount_column]);
  const std::string unit = amount.contains('(') ? amount.substr(amount.find('(')) : "";
  if (!unit.empty() && unit != "(usd)" && unit != "($)" && unit != "(us$)" && unit != "(credits)") {
    return fail(Code::kInvalid, fmt::format("Amounts must be in US dollars, not in {}.", unit));
  }
  return {};
}

// "000 USD" and "50€" become "000" and "50"; "1st" and "1/3/2030" stay as they are.
std::string_view before_unit(std::string_view cell) {
  const std::string text = to_lower(cell);
  std::size_t end = text.size();
  for (const std::string_view unit : {" ", "\u00a0", "$", "us", "eur", "€", "£"}) {
    end = std::min(end, text.find(unit, 1));
  }
  return cell.substr(0, end);
}

// In a comma-separated file, an unquoted 10,50 or 1,000.00 falls into two cells.
bool may_be_split_amount(std::string_view amount, std::string_view next_cell) {
  constexpr std::size_t kGroupSize = 3;
  const std::string_view next = before_unit(next_cell);
  const std::string_view group = next.substr(0, next.find('.'));
  const auto point = amount.find('.');
  const bool may_go_on = point == std::string_view::npos || amount.size() - point > kGroupSize;
  return may_go_on && looks_like_amount(next) && group.size() <= kGroupSize;
}

Result<Transfer> read_transfer(const Table& table, const CsvRow& row) {
  const std::string_view amount = cell_of(row, table.amount_column);
  const std::string_view next = cell_of(row, table.amount_column + 1);
  if (table.delimiter == ',' && may_be_split_amount(amount, next)) {
    return invalid_field("amount", fmt::format("is ambiguous: {0},{1} could be one amount or two "
                                               "cells. Write it as in 1234.50",
                                               amount, next));
  }
  if (row.cells.size() > table.width) {
    return fail(Code::kInvalid, fmt::format("The row has {} cells, but the file has {} columns.",
                                            row.cells.size(), table.width));
  }
  Transfer transfer{.account = std::string(cell_of(row, table.account_column)),
                    .reason = std::string(cell_of(row, table.reason_column))};
  TRY(transfer.amount, parse_spreadsheet_credits(amount, "amount"));
  return transfer;
}

// A last row such as "Total;35,00" is dropped if it is the sum of the others.
void drop_total(TopUpFile& file, LineFaults& faults) {
  if (file.rows.size() < 2 || !is_one_of(file.rows.back().transfer.account, kTotalNames)) {
    return;
  }
  const BulkRow total = std::move(file.rows.back());
  file.rows.pop_back();
  file.skipped_lines.push_back(total.line);
  NanoCredits sum = 0;
  for (const BulkRow& row : file.rows) {
    sum = std::min(sum + row.transfer.amount, kMaxAmount + 1);
  }
  if (sum != total.transfer.amount) {
    faults.add(total.line, fmt::format("This looks like a total of {}, but the rows add up to {}.",
                                       format_credits(total.transfer.amount), format_credits(sum)));
  }
}

// Rows above the header are titles, unless one has an amount where the top-ups have theirs.
void skip_titles(const Table& table, TopUpFile& file, LineFaults& faults) {
  for (std::size_t index = 0; index < *table.header; ++index) {
    const CsvRow& row = table.rows[index];
    file.skipped_lines.push_back(row.line);
    if (row.cells.size() > 1 && read_transfer(table, row)) {
      faults.add(row.line, "This looks like a top-up, but it is above the header row.");
    }
  }
}

}  // namespace

Result<TopUpFile> read_topup_file(std::string_view bytes) {
  TRY(const std::string text, decode_spreadsheet_text(bytes));
  TRY(const Table table, find_table(text));
  if (table.rows.size() - (table.header ? *table.header + 1 : 0) > kMaxTopUpRows) {
    return fail(Code::kTooLarge,
                fmt::format("A file can have {} top-ups. Split it.", kMaxTopUpRows));
  }

  TopUpFile file;
  LineFaults faults;
  const CsvRow* header = table.header ? &table.rows[*table.header] : nullptr;
  if (header != nullptr) {
    skip_titles(table, file, faults);
    if (const Status checked = check_header(table, *header); !checked) {
      faults.add(header->line, checked.error().message);
    }
  }
  for (const CsvRow& row : std::span(table.rows).subspan(table.header ? *table.header + 1 : 0)) {
    if (header != nullptr && row.cells == header->cells) {
      file.skipped_lines.push_back(row.line);
    } else if (Result<Transfer> transfer = read_transfer(table, row)) {
      file.rows.push_back({.line = row.line, .transfer = std::move(*transfer)});
    } else {
      faults.add(row.line, transfer.error().message);
    }
  }
  TRY_OK(faults.status());
  drop_total(file, faults);
  TRY_OK(faults.status());
  return file;
}

}  // namespace sandgate::credits

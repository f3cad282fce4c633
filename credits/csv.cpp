#include "credits/csv.h"

#include <csv.h>
#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "common/text.h"

namespace sandgate::credits {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr std::string_view kNoBreakSpace = "\u00a0";
constexpr std::size_t kMaxUtf8BytesPerByte = 3;
// Unless it is strict, libcsv reads the rows after a cell such as `"Big" bonus` into that cell.
constexpr unsigned char kStrictParsing = CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI;

Failure bad_file(std::string message) {
  return fail(Code::kInvalid, std::move(message), "invalid_file");
}

Result<std::string> to_utf8(std::string_view bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    return bad_file(fmt::format("This host cannot read {}. Save the file as UTF-8.", encoding));
  }
  std::string input(bytes);
  std::string output(bytes.size() * kMaxUtf8BytesPerByte, '\0');
  char* in = input.data();
  char* out = output.data();
  std::size_t in_left = input.size();
  std::size_t out_left = output.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) {
    return bad_file("The file is not text in a known encoding. Save it as CSV in UTF-8.");
  }
  output.resize(output.size() - out_left);
  return output;
}

// Null for UTF-8.
const char* encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[1] == '\0')) {
    return "UTF-16LE";
  }
  if (bytes.starts_with("\xfe\xff") || bytes.starts_with('\0')) {
    return "UTF-16BE";
  }
  return is_valid_utf8(bytes) ? nullptr : "WINDOWS-1252";
}

std::string tidy_cell(std::string_view cell) {
  cell = trim(cell);
  while (cell.starts_with(kNoBreakSpace)) {
    cell = trim(cell.substr(kNoBreakSpace.size()));
  }
  while (cell.ends_with(kNoBreakSpace)) {
    cell = trim(cell.substr(0, cell.size() - kNoBreakSpace.size()));
  }
  return std::string(cell);
}

// With one kind of line end, lines can be counted. libcsv takes CR LF for two.
std::string with_line_feeds(std::string_view text) {
  std::string result;
  char previous = '\0';
  for (const char character : text) {
    if (character != '\n' || previous != '\r') {
      result += character == '\r' ? '\n' : character;
    }
    previous = character;
  }
  return result;
}

// What libcsv's two callbacks have collected.
struct Collected {
  Cells cells = Cells::kOneLine;
  std::vector<CsvRow> rows;
  CsvRow open_row{.line = 1};
  std::int64_t line = 1;  // Where the next cell starts.
};

void add_cell(void* bytes, std::size_t size, void* state) {
  Collected& collected = *static_cast<Collected*>(state);
  std::string cell(static_cast<const char*>(bytes), size);
  collected.line += std::ranges::count(cell, '\n');
  if (collected.cells == Cells::kOneLine) {
    std::ranges::replace(cell, '\n', ' ');
    std::ranges::replace(cell, '\t', ' ');
  }
  collected.open_row.cells.push_back(tidy_cell(cell));
}

void end_row(int /*line_end*/, void* state) {
  Collected& collected = *static_cast<Collected*>(state);
  ++collected.line;
  CsvRow row = std::exchange(collected.open_row, {.line = collected.line});
  while (!row.cells.empty() && row.cells.back().empty()) {
    row.cells.pop_back();
  }
  if (!row.cells.empty()) {
    collected.rows.push_back(std::move(row));
  }
}

bool is_plain_number(std::string_view cell) {
  cell.remove_prefix(cell.starts_with('-') ? 1 : 0);
  return !cell.empty() && cell.find_first_not_of("0123456789.") == std::string_view::npos;
}

// A spreadsheet set to another locale splits at semicolons and tabs, quoted or not, so a formula
// is defused after those too.
std::string write_cell(std::string_view cell) {
  if (cell.empty() || is_plain_number(cell)) {
    return std::string(cell);
  }
  std::string written = "\"";
  bool may_start_cell = true;
  for (const char character : cell) {
    if (may_start_cell && std::string_view("=+-@").contains(character)) {
      written += '\'';
    }
    written.append(character == '"' ? 2 : 1, character);
    may_start_cell = std::string_view(";\t\r\n").contains(character) ||
                     (may_start_cell && (character == ' ' || character == '"'));
  }
  return written + '"';
}

}  // namespace

Result<std::string> decode_spreadsheet_text(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0")) {
    return bad_file("This is a workbook, not a CSV file. Save it as CSV.");
  }
  std::string text(bytes);
  if (const char* encoding = encoding_of(bytes)) {
    TRY(text, to_utf8(bytes, encoding));
  }
  while (text.starts_with(kUtf8Mark)) {
    text.erase(0, kUtf8Mark.size());
  }
  if (text.ends_with('\x1a')) {  // The end-of-file mark of DOS.
    text.pop_back();
  }
  return text;
}

Result<std::vector<CsvRow>> read_csv(std::string_view text, char delimiter, Cells cells) {
  csv_parser parser{};
  csv_init(&parser, kStrictParsing);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, delimiter);

  Collected collected{.cells = cells};
  const std::string lines = with_line_feeds(text);
  std::string_view rest = lines;
  rest.remove_prefix(csv_parse(&parser, rest.data(), rest.size(), add_cell, end_row, &collected));
  // Strict parsing also stops at a quote inside an unquoted cell, as in `5" disk`. That is text.
  while (rest.starts_with('"')) {
    csv_set_opts(&parser, CSV_REPALL_NL);
    csv_parse(&parser, rest.data(), 1, add_cell, end_row, &collected);
    rest.remove_prefix(1);
    csv_set_opts(&parser, kStrictParsing);
    rest.remove_prefix(csv_parse(&parser, rest.data(), rest.size(), add_cell, end_row, &collected));
  }
  if (!rest.empty()) {
    return bad_file(fmt::format(
        "A quoted cell that starts on line {} goes on after its closing quote. Put the whole cell "
        "in quotes, and write each quote inside it twice.",
        collected.line));
  }
  if (csv_fini(&parser, add_cell, end_row, &collected) != 0) {
    return bad_file(fmt::format("A quote that opens on line {} is never closed.", collected.line));
  }
  return std::move(collected.rows);
}

std::string plain_name(std::string_view cell) {
  std::string name = to_lower(cell.substr(0, cell.find('(')));
  std::erase_if(name,
                [](char character) { return std::string_view(" _-:*#$").contains(character); });
  return name;
}

bool is_one_of(std::string_view cell, ColumnNames names) {
  return std::ranges::find(names, plain_name(cell)) != names.end();
}

std::optional<std::size_t> find_column(const CsvRow& row, ColumnNames names) {
  for (const std::string_view name : names) {
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      if (plain_name(row.cells[column]) == name) {
        return column;
      }
    }
  }
  return std::nullopt;
}

std::string_view cell_of(const CsvRow& row, std::optional<std::size_t> column) {
  return column && *column < row.cells.size() ? row.cells[*column] : std::string_view();
}

std::string write_csv_row(const std::vector<std::string>& cells) {
  std::vector<std::string> written;
  written.reserve(cells.size());
  for (const std::string& cell : cells) {
    written.push_back(write_cell(cell));
  }
  return join(written, ",") + "\r\n";
}

}  // namespace sandgate::credits

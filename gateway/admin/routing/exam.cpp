#include "gateway/admin/routing/exam.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/json.h"
#include "common/text.h"
#include "common/unicode.h"
#include "credits/csv.h"

namespace sandgate::routing {
namespace {

using credits::CsvRow;

constexpr std::size_t kMostQuestions = 10'000;
constexpr std::size_t kMostTitleRows = 50;
constexpr auto kPromptNames = std::to_array<std::string_view>({"prompt", "question", "input"});
constexpr auto kExpectedNames =
    std::to_array<std::string_view>({"expected", "expectedanswer", "answer", "ideal"});
constexpr auto kCheckNames = std::to_array<std::string_view>({"check"});
constexpr auto kTaskNames = std::to_array<std::string_view>({"task"});

Failure bad_line(std::int64_t line, std::string_view problem) {
  return fail(Code::kInvalid, fmt::format("Line {} {}.", line, problem), "invalid_file");
}

Result<Question> read_question(const CsvRow& header, const CsvRow& row) {
  const auto cell = [&](credits::ColumnNames names) {
    return std::string(credits::cell_of(row, credits::find_column(header, names)));
  };
  Question question{.line = row.line,
                    .prompt = cell(kPromptNames),
                    .expected = cell(kExpectedNames),
                    .check = cell(kCheckNames)};
  if (row.cells.size() > header.cells.size()) {
    return bad_line(row.line, "has more cells than the header. Put a prompt in quotes");
  }
  if (question.prompt.empty()) {
    return bad_line(row.line, "has no prompt");
  }
  if (question.expected.empty() && question.check.empty()) {
    return bad_line(row.line, "has neither `expected` nor `check`, so no answer could be judged");
  }
  if (std::string task = to_lower(cell(kTaskNames)); !task.empty()) {
    std::ranges::replace(task, ' ', '_');
    question.task = router::parse_task(task);
    if (!question.task) {
      return bad_line(
          row.line,
          fmt::format("names a task that is not one of {}",
                      join({router::kTaskNames.begin(), router::kTaskNames.end()}, ", ")));
    }
  }
  return question;
}

Result<Question> read_object(const Json& object, std::int64_t line) {
  CsvRow names;
  CsvRow values{.line = line};
  for (const JsonMember& member : object.members()) {
    names.cells.push_back(member.key);
    const Json& value = member.value;
    values.cells.push_back(value.is_string() || value.is_null() ? value.as_string() : value.dump());
  }
  return read_question(names, values);
}

Result<std::vector<Question>> read_json(std::string_view text) {
  std::vector<Question> questions;
  if (const Result<Json> whole = Json::parse(text); whole && whole->is_array()) {
    for (const Json& item : whole->items()) {
      TRY(Question question, read_object(item, std::ssize(questions) + 1));
      questions.push_back(std::move(question));
    }
    return questions;
  }
  std::int64_t line = 0;
  for (const std::string_view piece : split(text, '\n')) {
    ++line;
    if (trim(piece).empty()) {
      continue;
    }
    const Result<Json> object = Json::parse(piece);
    if (!object || !object->is_object()) {
      return bad_line(line, "is not one whole JSON object");
    }
    TRY(Question question, read_object(*object, line));
    questions.push_back(std::move(question));
  }
  return questions;
}

bool is_header(const CsvRow& row) {
  return credits::find_column(row, kPromptNames) &&
         (credits::find_column(row, kExpectedNames) || credits::find_column(row, kCheckNames));
}

Result<std::vector<Question>> read_table(std::string_view text) {
  Failure fault =
      fail(Code::kInvalid, "The file has no header row with `prompt`, and `expected` or `check`.",
           "invalid_file");
  for (const char delimiter : credits::kDelimiters) {
    const auto rows = credits::read_csv(text, delimiter, credits::Cells::kAsWritten);
    if (!rows) {
      // Quoted cells look faulty under a delimiter that the file does not use.
      fault = text.substr(0, text.find('\n')).contains(delimiter) ? Failure(rows.error()) : fault;
      continue;
    }
    const auto top = std::span(*rows).first(std::min(rows->size(), kMostTitleRows));
    const auto header = std::ranges::find_if(top, is_header);
    if (header == top.end()) {
      continue;
    }
    std::vector<Question> questions;
    for (const CsvRow& row : std::span(*rows).subspan(header - top.begin() + 1)) {
      TRY(Question question, read_question(*header, row));
      questions.push_back(std::move(question));
    }
    return questions;
  }
  return fault;
}

bool is_digit_at(std::string_view text, std::size_t at) {
  return at < text.size() && std::isdigit(static_cast<unsigned char>(text[at])) != 0;
}

// Whether the character beside a match goes on with its word or number, as in "14", "4.5" or "-4".
bool joins(std::string_view line, std::size_t inside, std::size_t beside, std::size_t beyond) {
  if (beside >= line.size()) {
    return false;
  }
  const char next = line[beside];
  const bool is_separator = (next == '.' || next == ',') && is_digit_at(line, beyond);
  const bool is_minus = next == '-' && beside < inside;
  return std::isalnum(static_cast<unsigned char>(next)) != 0 ||
         (is_digit_at(line, inside) && (is_separator || is_minus));
}

}  // namespace

Result<std::vector<Question>> read_exam(std::string_view bytes) {
  TRY(const std::string text, credits::decode_spreadsheet_text(bytes));
  const bool is_json = trim(text).starts_with('{') || trim(text).starts_with('[');
  TRY(std::vector<Question> questions, is_json ? read_json(text) : read_table(text));
  if (questions.empty() || questions.size() > kMostQuestions) {
    return fail(Code::kInvalid, fmt::format("The file must have 1 to {} prompts.", kMostQuestions));
  }
  return questions;
}

bool ends_with_answer(std::string_view answer, std::string_view expected) {
  std::vector<std::string_view> lines = split(answer, '\n');
  // A fence or the end of a formula may follow the answer.
  std::erase_if(lines, [](std::string_view each) {
    return each.find_first_not_of(" \t\r`$\\]*-") == std::string_view::npos;
  });
  const std::string line = fold_name(lines.empty() ? "" : lines.back());
  const std::string wanted = fold_name(trim(expected));
  for (auto at = line.find(wanted); at != std::string::npos; at = line.find(wanted, at + 1)) {
    const std::size_t end = at + wanted.size();
    if (!joins(line, at, at - 1, at - 2) && !joins(line, end - 1, end, end + 1)) {
      return true;
    }
  }
  return false;
}

std::string checking_program(std::string_view answer, std::string_view check) {
  // As JSON in JSON, the answer is a string literal that Python reads the same, whatever it holds.
  return fmt::format(
      "import json, re\n"
      "answer = json.loads({})\n"
      "code = (re.findall(r'```[^\\n]*\\n(.*?)```', answer, re.S) or [answer])[0]\n"
      "try:\n"
      "    exec(json.loads({}))\n"
      "except SystemExit as early:\n"
      "    raise AssertionError('the check did not reach its end') from early\n",
      Json(Json(answer).dump()).dump(), Json(Json(check).dump()).dump());
}

}  // namespace sandgate::routing

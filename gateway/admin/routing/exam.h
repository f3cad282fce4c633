// The operator's own prompts, each with a way to tell a good answer.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"
#include "router/task.h"

namespace sandgate::routing {

struct Question {
  std::int64_t line = 0;
  std::string prompt;
  std::string expected;  // At least one of these two is set.
  std::string check;     // Python.
  std::optional<router::Task> task;
};

// From JSON Lines, a JSON array, or CSV as spreadsheets save it. An error names the line.
Result<std::vector<Question>> read_exam(std::string_view bytes);

// Whether the answer's last line has `expected` as a whole word or number, in any letter case.
bool ends_with_answer(std::string_view answer, std::string_view expected);

// A program that fails unless the answer passes. The check sees it as `answer`, and its first
// fenced block, or all of it if it has none, as `code`.
std::string checking_program(std::string_view answer, std::string_view check);

}  // namespace sandgate::routing

#include "gateway/web/private_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/text.h"

namespace sandgate::web {
namespace {

// How the sandbox's Python, Node.js and Bash begin the number of a line of the submitted code.
constexpr std::array<std::string_view, 3> kOwnCodeMarks{"\"<cell>\", line ",
                                                        "<cell>:", ".cell: line "};

// A fixed list, because a program can name an exception class after a value.
constexpr std::string_view kKnownExceptions =
    "AssertionError AttributeError BadZipFile CalledProcessError DateParseError EOFError "
    "EmptyDataError Error Exception FileExistsError FileNotFoundError ImportError "
    "IndentationError IndexError IndexingError IntCastingNaNError InvalidFileException "
    "InvalidIndexError InvalidOperation IsADirectoryError JSONDecodeError KeyError LinAlgError "
    "LookupError MemoryError MergeError ModuleNotFoundError NameError NotImplementedError OSError "
    "OperationalError OutOfBoundsDatetime OverflowError ParserError PermissionError RangeError "
    "RecursionError ReferenceError RuntimeError StopIteration SyntaxError TimeoutError TypeError "
    "UFuncTypeError UnboundLocalError UnicodeDecodeError UnicodeEncodeError UnicodeError "
    "ValueError ZeroDivisionError";

// From "pandas.errors.ParserError: ..." or "TypeError [ERR_CODE]: ...".
std::optional<std::string_view> exception_type(std::string_view line) {
  std::string_view name = line.substr(0, line.find_first_of(": "));
  name.remove_prefix(name.rfind('.') + 1);
  for (const std::string_view known : split(kKnownExceptions, ' ')) {
    if (known == name) {
      return known;
    }
  }
  return std::nullopt;
}

// The line of the model's own code that a line of a traceback points at.
std::optional<std::int64_t> own_line_number(std::string_view line) {
  for (const std::string_view mark : kOwnCodeMarks) {
    if (const std::size_t at = line.find(mark); at != std::string_view::npos) {
      line.remove_prefix(at + mark.size());
      return parse_int(line.substr(0, line.find_first_not_of("0123456789")));
    }
  }
  return std::nullopt;
}

// One type and one line, because each further one would let a program signal more.
std::string describe_failure(const pipeline::ExecutionFinished& execution) {
  const std::string& source = execution.call.code;
  const std::int64_t line_count = std::count(source.begin(), source.end(), '\n') + 1;
  auto traceback = split(execution.result.stderr_text, '\n');
  // Node.js prints the innermost call first, and the others last.
  if (execution.call.language == "node") {
    std::ranges::reverse(traceback);
  }
  std::string_view type = "unknown";
  std::string own_line = "unknown";
  for (const std::string_view line : traceback) {
    type = exception_type(line).value_or(type);
    const auto number = own_line_number(line);
    if (number && *number >= 1 && *number <= line_count) {
      own_line = std::to_string(*number);
    }
  }
  return fmt::format("exception: {}\nline: {}\n", type, own_line);
}

}  // namespace

std::string private_report(const pipeline::ExecutionFinished& execution) {
  const execution::ExecutionStatus status = execution.result.status;
  return fmt::format(
      "status: {}\n{}{}The output and the files went to the user alone.", name_of(status),
      execution.result.state_lost ? "The variables of earlier runs are gone.\n" : "",
      status == execution::ExecutionStatus::kError ? describe_failure(execution) : "");
}

}  // namespace sandgate::web

#include <string>
#include <vector>

#include "gateway/web/history.h"
#include "gateway/web/private_report.h"
#include "gateway/web/runs.h"
#include "tests/support/catch.h"

namespace sandgate::web {
namespace {

using chat::Role;
using chat::text_message;
using execution::ExecutionStatus;
using test::error_of;

Turn answered(const Prompt& prompt, const std::string& answer) {
  return {.status = TurnStatus::kDone,
          .prompt = to_json(prompt),
          .transcript = chat::to_stored(
              {text_message(Role::kUser, prompt.text), text_message(Role::kAssistant, answer)})};
}

std::string sent_of(const std::vector<Turn>& history, const Prompt& next) {
  return chat::to_stored(recollect(history, next).messages("")).dump();
}

std::string report_of(ExecutionStatus status, const std::string& errors) {
  return private_report(
      {.call = {.language = "python", .code = "a\nb"},
       .result = {.status = status, .stdout_text = "Ana", .stderr_text = errors}});
}

TEST_CASE("private mode reports an exception's type and line, and no output") {
  const std::string report =
      report_of(ExecutionStatus::kError, "File \"<cell>\", line 2\nKeyError: 'Ana'");
  CHECK(report.contains("status: error\nexception: KeyError\nline: 2\n"));
  CHECK_FALSE(report.contains("Ana"));
}

TEST_CASE("private mode reports no type or line that a program could have made up") {
  const std::string report =
      report_of(ExecutionStatus::kError, "File \"<cell>\", line 54\nAnaError: x");
  CHECK(report.contains("exception: unknown\nline: unknown\n"));
}

TEST_CASE("private mode reports a limit by its name alone") {
  const std::string report = report_of(ExecutionStatus::kTimeout, "KeyError");
  CHECK(report.starts_with("status: timeout\n"));
  CHECK_FALSE(report.contains("KeyError"));
}

TEST_CASE("a private turn sends only what the user typed of earlier open turns") {
  const std::vector<Turn> history = {answered({.text = "Who?"}, "Ana")};
  CHECK(sent_of(history, {}).contains("Ana"));
  const std::string sent = sent_of(history, {.keep_data_in_sandbox = true});
  CHECK(sent.contains("Who?"));
  CHECK_FALSE(sent.contains("Ana"));
}

TEST_CASE("what private mode left out stays out after it is turned off") {
  const std::vector<Turn> history = {
      answered({.text = "Who?"}, "Ana"),
      answered({.text = "Sum it.", .keep_data_in_sandbox = true}, "Summed.")};
  const std::string sent = sent_of(history, {});
  CHECK(sent.contains("Summed."));
  CHECK_FALSE(sent.contains("Ana"));
}

TEST_CASE("a message that was refused is not sent again") {
  Turn refused = answered({.text = "Too large."}, "");
  refused.transcript = chat::to_stored({});
  CHECK_FALSE(sent_of({refused}, {}).contains("Too large."));
  CHECK_FALSE(sent_of({refused}, {.keep_data_in_sandbox = true}).contains("Too large."));
}

TEST_CASE("a user may run answers up to the limit") {
  const RunLimits limits{.per_user = 2, .total = 100};
  CHECK(admit_answer(limits, {.total = 1, .of_user = 1, .of_account = 1}).has_value());
  const Status third = admit_answer(limits, {.total = 2, .of_user = 2, .of_account = 2});
  CHECK(error_of(third).code == Code::kRateLimited);
}

TEST_CASE("an account takes half of the places, and leaves room for another") {
  const RunLimits limits{.total = 10};
  CHECK(admit_answer(limits, {.total = 4, .of_account = 4}).has_value());
  const Status sixth = admit_answer(limits, {.total = 5, .of_account = 5});
  CHECK(error_of(sixth).code == Code::kRateLimited);
  CHECK(admit_answer(limits, {.total = 5, .of_account = 0}).has_value());
}

TEST_CASE("a full server admits no answer") {
  const Status refused = admit_answer({.total = 10}, {.total = 10});
  CHECK(error_of(refused).code == Code::kUnavailable);
}

}  // namespace
}  // namespace sandgate::web

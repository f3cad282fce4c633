#include "gateway/api/dialect/shell_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "gateway/api/dialect/tools.h"

namespace sandgate::api {

std::string as_shell_command(const pipeline::ExecutionStarted& call) {
  const bool is_node = call.language == "node";
  const std::string install =
      call.packages.empty()
          ? ""
          : fmt::format("{} install '{}'\n", is_node ? "npm" : "pip", join(call.packages, "' '"));
  if (call.language == "bash") {
    return install + call.code;
  }
  std::string end = "EOF";
  while (call.code.contains(end)) {
    end += "_" + end;
  }
  return fmt::format("{}{} - <<'{}'\n{}{}{}", install, is_node ? "node" : "python3", end, call.code,
                     call.code.ends_with('\n') ? "" : "\n", end);
}

int shown_exit_code(const execution::ExecutionResult& result) {
  const bool hides_failure =
      result.status != execution::ExecutionStatus::kOk && result.exit_code == 0;
  return hides_failure ? 1 : result.exit_code;
}

chat::ShownRun shown_run(const std::string& id, std::string_view language,
                         const std::string& code) {
  return {.call = {.id = id,
                   .name = std::string(kRunCode),
                   .arguments = Json::object({{"language", language}, {"code", code}}).dump()},
          .output = "The output was not kept."};
}

void add_shown_output(std::vector<chat::ShownRun>& runs, const std::string& id,
                      const Json& output) {
  // Only a round's own calls come between a call and its output.
  constexpr std::size_t kMostCallsOfRound = 128;
  for (std::size_t back = 1; back <= std::min(runs.size(), kMostCallsOfRound); ++back) {
    if (chat::ShownRun& run = runs[runs.size() - back]; run.call.id == id) {
      run.output = output.dump();
      return;
    }
  }
}

}  // namespace sandgate::api

#include "executor/local/job.h"

#include <memory>
#include <utility>

#include "executor/local/supervisor.h"
#include "executor/output_buffer.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kToolOutputBytes = 4 * kMiB;
constexpr std::size_t kToolErrorsBytes = 4096;

}  // namespace

Result<ToolResult> run_tool(const MountedVolume& volume, const Job& job,
                            const std::function<bool()>& should_stop) {
  OutputBuffer output(kToolOutputBytes);
  OutputBuffer errors(kToolErrorsBytes);
  const RunObserver observer{.on_output =
                                 [&](Stream stream, std::string_view bytes) {
                                   (stream == Stream::kStdout ? output : errors).append(bytes);
                                 },
                             .should_stop = should_stop};
  TRY(std::unique_ptr<Sandbox> fresh, volume.connection().spawn(Runner::kCommand, job.limits));
  TRY_OK(fresh->await_ready(observer));
  TRY(const auto sandbox,
      ClaimedSandbox::claim(std::move(fresh), volume, job.packages, job.limits));
  Interpreter tool = sandbox->take_first_interpreter();
  tool.queue_last(job.request);
  const CellTerms terms{.account_id = job.account_id, .limits = job.limits, .egress = job.egress};
  RunResult run = supervise(*sandbox, tool, terms, observer).run;
  for (const std::string& note : run.notes) {
    errors.append("sandgate: " + note + "\n");
  }
  return ToolResult{.run = std::move(run), .output = output.text(), .errors = errors.text()};
}

}  // namespace sandgate::executor

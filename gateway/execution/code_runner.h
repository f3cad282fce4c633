// Running code for a caller: hold, sandbox, workspace commit and charge, as one operation.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/caller.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/pricing.h"
#include "executor/outcome.h"

namespace sandgate::execution {

struct ExecutionRequest {
  std::string language;  // python, node or bash.
  std::string code;
  std::vector<std::string> packages;
  std::string workspace = "default";
  // Names the task, such as a conversation or a container, whose runs share variables, /tmp and
  // processes. It counts only within one user and workspace. Empty for a sandbox of one run.
  std::string session;
  std::optional<Millis> timeout;
  // More than the default costs more, and more than the operator allows is kInvalid. A session
  // keeps the last size that was named.
  std::optional<std::int64_t> memory_bytes;
  // For this run only. A secret of the same name wins.
  std::vector<std::pair<std::string, std::string>> environment;
  std::optional<NanoCredits> max_cost;  // Shortens the time limit to what it pays for.
  std::string request_id;
  // False keeps the user's secrets out of the environment, as for a run that Sandgate starts for
  // itself. The output is masked either way, since a file can hold a secret.
  bool with_secrets = true;
};

struct FileInfo {
  std::string path;
  std::int64_t size = 0;
  std::string mime;
};

using ExecutionStatus = executor::RunStatus;
using RichResult = executor::RichResult;
using executor::name_of;

// A result of this type is a smaller PNG of its `file`, in base64. It is for models, not clients.
constexpr std::string_view kPreviewType = "application/x-sandgate-preview";

// Its output is valid UTF-8, with the user's secrets masked.
struct ExecutionResult {
  ExecutionStatus status = ExecutionStatus::kError;
  int exit_code = 0;
  std::string stdout_text;
  std::string stderr_text;
  bool truncated = false;
  std::vector<FileInfo> files;  // Made or changed.
  std::vector<RichResult> results;
  // The session's earlier variables were gone when this run began, or went with it. The standard
  // error says so too.
  bool state_lost = false;
  Millis duration = 0;
  NanoCredits cost = 0;
};

Json to_json(const FileInfo& file);
Json to_json(const ExecutionResult& result);  // The reply of POST /v1/executions.

enum class OutputStream : std::uint8_t { kStdout, kStderr };

// Both are called on the thread that called run(). Either may be empty.
struct ExecutionObserver {
  std::function<void(OutputStream, std::string_view)> on_output;
  // Asked several times a second, also while queued. True ends the run; its time is charged.
  std::function<bool()> should_stop;
};

// What a model is told about the place where its code runs.
struct Surroundings {
  std::vector<FileInfo> files;  // By path; without installed packages.
  std::vector<std::string> secret_names;
  std::vector<std::string> allowed_hosts;
};

// What a run gets unless it asks, and the most that it may ask for.
struct ExecutionLimits {
  Millis default_timeout = 0;
  Millis max_timeout = 0;
  std::int64_t default_memory_bytes = 0;
  std::int64_t max_memory_bytes = 0;
};

class CodeRunner {
 public:
  virtual ~CodeRunner() = default;

  // kUnavailable, with the reason, where this machine cannot make a sandbox.
  [[nodiscard]] virtual Status available() = 0;
  // The languages, libraries and tools that exist. The same text for the life of the process.
  [[nodiscard]] virtual std::string describe_runtimes() = 0;
  [[nodiscard]] virtual ExecutionLimits limits() const = 0;

  // Code that fails is a result. An error means that it never ran, or that its charge could not
  // be stored. Files that could not be stored make a result with a note.
  virtual Result<ExecutionResult> run(const Caller& caller, const ExecutionRequest& request,
                                      const ExecutionObserver& observer) = 0;
  // Destroys the user's sandboxes of that name, if there are any, and keeps their files. Deleting a
  // workspace or a user does the same for theirs.
  virtual Status close_session(const std::string& user_id, const std::string& session) = 0;
  virtual Result<Surroundings> surroundings(const Caller& caller, const std::string& workspace) = 0;
  // kTooLarge past `max_bytes`.
  virtual Result<std::string> read_file(const Caller& caller, const std::string& workspace,
                                        const std::string& path, std::size_t max_bytes) = 0;
  // `text` with each of the caller's secrets, plain or encoded, replaced by "[secret NAME]". Mask
  // a text before cutting it, since the first half of a secret is not recognised.
  virtual Result<std::string> mask_secrets(const Caller& caller, std::string_view text) = 0;
};

}  // namespace sandgate::execution

#include "gateway/pipeline/sandbox_tools.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/crypto.h"
#include "gateway/execution/files/containers.h"
#include "gateway/pipeline/code_tool.h"
#include "gateway/pipeline/editor_tool.h"
#include "gateway/pipeline/tool_servers/remote_calls.h"

namespace sandgate::pipeline {
namespace {

using VendorTool = chat::SandboxOptions::Tool;

constexpr std::size_t kMostOutputFiles = 100;
constexpr std::string_view kOutputFolders = "outputs/";
constexpr std::size_t kOutputFolderLetters = 8;

constexpr std::string_view kAboutShell = "\n\nThe user asked for a shell, so prefer Bash.";
constexpr std::string_view kAboutPython = "\n\nThe user asked for Python, so prefer it.";
constexpr std::string_view kAboutOutputFolder =
    "\n\nThe user receives only the files that a call leaves directly in the folder that the "
    "environment variable OUTPUT_DIR names. Save or copy every result there, charts too. Each call "
    "has a new, empty one.";
constexpr std::string_view kAboutUnsentFiles =
    "The user did not receive these files. Copy any that they should have into $OUTPUT_DIR.\n";

// Messages name a file by its id, and its copy may have had to take another name.
std::string describe_copies(const std::vector<execution::ContainerFile>& copies) {
  std::string text;
  for (const execution::ContainerFile& copy : copies) {
    text += fmt::format("- {} is {}\n", copy.original, Json(copy.path).dump());
  }
  return text.empty() ? text : "The user's files:\n" + text;
}

// A variable of the session may still name the folder of an earlier call.
bool is_in_output_folder(std::string_view path) {
  const std::size_t name_at = kOutputFolders.size() + kOutputFolderLetters + 1;
  return path.starts_with(kOutputFolders) && path.rfind('/') + 1 == name_at &&
         std::ranges::count(path, '/') == 2;
}

// What code displays is meant for the user, wherever it is.
bool is_output(const execution::FileInfo& file, bool has_output_folder,
               const std::vector<execution::RichResult>& shown) {
  return !has_output_folder ||
         std::ranges::find(shown, file.path, &execution::RichResult::file) != shown.end() ||
         is_in_output_folder(file.path);
}

Status keep_output_files(const Context& context, const execution::Container& container,
                         bool has_output_folder, ExecutionFinished& execution) {
  for (const execution::FileInfo& file : execution.result.files) {
    if (!is_output(file, has_output_folder, execution.result.results)) {
      continue;
    }
    if (execution.file_ids.size() == kMostOutputFiles) {
      execution.result.stderr_text += fmt::format(
          "\nsandgate: the user gets only the first {} files of a call. Put more into an "
          "archive.\n",
          kMostOutputFiles);
      break;
    }
    TRY(const execution::StoredFile stored, context.containers.copy_out(container, file));
    execution.file_ids.push_back(stored.id);
  }
  return {};
}

}  // namespace

bool is_sandbox_tool(const chat::Request& request, std::string_view name) {
  return name == kRunCode || remote_tool_named(request, name) != nullptr ||
         (name == kEditor && request.sandbox.tool == VendorTool::kBashAndEditor);
}

Status add_vendors_tools(chat::Request& request) {
  std::string& about_run_code = request.tools.back().description;
  switch (request.sandbox.tool) {
    case VendorTool::kCode:
      break;
    case VendorTool::kShell:
      about_run_code += kAboutShell;
      break;
    case VendorTool::kPython:
      about_run_code += kAboutPython;
      break;
    case VendorTool::kBashAndEditor:
      about_run_code += kAboutOutputFolder;
      if (std::ranges::find(request.tools, kEditor, &chat::Tool::name) != request.tools.end()) {
        return invalid_field(
            "tools", fmt::format("has a tool named {}, which the sandbox's tool uses", kEditor));
      }
      request.tools.push_back(editor_tool());
      break;
  }
  return {};
}

Result<bool> is_lost_container(const Context& context, const Caller& caller,
                               const std::string& workspace) {
  if (workspace.empty() || executor::is_temporary_workspace_name(workspace)) {
    return false;
  }
  const auto container = context.containers.open_for_code(caller, workspace, true);
  if (!container && container.error().code != Code::kNotFound) {
    return Failure(container.error());
  }
  return !container.has_value();
}

Result<OpenContainer> open_container(const Context& context, const Caller& caller,
                                     chat::Request& request) {
  chat::SandboxOptions& options = request.sandbox;
  if (!request.code_interpreter) {
    return OpenContainer{};
  }
  TRY(execution::Container container,
      context.containers.open_for_code(caller, request.workspace, options.names_container));
  container.forbids_network = container.forbids_network || options.forbids_network;
  TRY_OK(context.containers.check_network(caller, container));
  execution::ContainerFiles& files = context.containers.files();
  TRY(auto copies, files.add_stored(container.workspace, options.file_ids,
                                    execution::ContainerFiles::Removed::kStaysAway));
  for (const chat::InlineFile& file : std::exchange(options.inline_files, {})) {
    TRY(auto copy, files.add_once(container.workspace, file.id, file.name, file.bytes));
    if (copy) {
      copies.push_back(std::move(*copy));
    }
  }
  if (request.store || container.lifetime) {
    container.memory_bytes = options.memory_bytes ? options.memory_bytes : container.memory_bytes;
    context.containers.note_use(container);
  }
  return OpenContainer{container.lifetime, describe_copies(copies)};
}

bool is_container_session(const chat::Request& request) {
  return request.sandbox.names_container || execution::is_container_id(request.workspace);
}

std::string_view remark_on_files(const chat::Request& request, const ExecutionFinished& execution) {
  const bool has_kept_all_back = request.sandbox.tool == VendorTool::kBashAndEditor &&
                                 !execution.result.files.empty() && execution.file_ids.empty();
  return has_kept_all_back ? kAboutUnsentFiles : "";
}

Status run_in_container(const Context& context, const Caller& caller, const chat::Request& request,
                        execution::ExecutionRequest run,
                        const execution::ExecutionObserver& observer,
                        ExecutionFinished& execution) {
  const VendorTool tool = request.sandbox.tool;
  TRY(execution::Container container,
      context.containers.open_for_code(caller, request.workspace, false));
  if (request.sandbox.memory_bytes) {
    container.memory_bytes = request.sandbox.memory_bytes;
  }
  // The model may ask for more than its container was made with.
  if (const auto least = context.containers.memory_of(container);
      least > context.code.limits().default_memory_bytes) {
    run.memory_bytes = std::max(run.memory_bytes, least);
  }
  if (is_container_session(request)) {
    run.session = container.id();
  }
  const bool is_edit = execution.call.language == kEditorLanguage;
  const bool has_output_folder = !is_edit && tool == VendorTool::kBashAndEditor;
  if (is_edit) {
    run.language = "bash";
    run.code = editor_program(execution.call);
  } else if (has_output_folder) {
    run.environment.emplace_back("OUTPUT_DIR",
                                 fmt::format("{}{}{}", execution::kContainerFolder, kOutputFolders,
                                             random_token(kOutputFolderLetters)));
  }
  TRY(execution.result, context.code.run(caller, run, observer));
  context.containers.note_use(container);

  if (tool == VendorTool::kPython || has_output_folder) {
    if (const Status kept = keep_output_files(context, container, has_output_folder, execution);
        !kept) {
      execution.failure = kept.error().code;
      execution.result.stderr_text +=
          fmt::format("\nsandgate: the user did not get the files. {}\n", kept.error().message);
    }
  }
  return {};
}

}  // namespace sandgate::pipeline

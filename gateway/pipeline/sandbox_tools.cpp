#include "gateway/pipeline/sandbox_tools.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "common/crypto.h"
#include "gateway/execution/files/containers.h"
#include "gateway/pipeline/code_tool.h"
#include "gateway/pipeline/editor_tool.h"

namespace sandgate::pipeline {
namespace {

using VendorTool = chat::SandboxOptions::Tool;

constexpr std::size_t kMostOutputFiles = 100;
constexpr std::size_t kOutputFolderLetters = 8;

constexpr std::string_view kAboutShell = "\n\nThe user asked for a shell, so prefer Bash.";
constexpr std::string_view kAboutPython = "\n\nThe user asked for Python, so prefer it.";
constexpr std::string_view kAboutOutputFolder =
    "\n\nThe user receives only the files that a call leaves directly in the folder that the "
    "environment variable OUTPUT_DIR names. Save or copy every result there, charts too. Each call "
    "has a new, empty one.";

// `folder` is empty, or ends in a slash.
bool is_output(const execution::FileInfo& file, const std::string& folder) {
  return folder.empty() ||
         (file.path.starts_with(folder) && file.path.find('/', folder.size()) == std::string::npos);
}

Status keep_output_files(const Context& context, const execution::Container& container,
                         const std::string& folder, ExecutionFinished& execution) {
  for (const execution::FileInfo& file : execution.result.files) {
    if (!is_output(file, folder)) {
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
  return name == kRunCode ||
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

Status open_container(const Context& context, const Caller& caller, const chat::Request& request) {
  const chat::SandboxOptions& options = request.sandbox;
  if (!request.code_interpreter) {
    return {};
  }
  TRY(execution::Container container,
      context.containers.open_for_code(caller, request.workspace, options.names_container));
  TRY_OK(context.containers.furnish(caller, container, options.file_ids, options.forbids_network));
  if (request.store || container.lifetime) {
    container.memory_bytes = options.memory_bytes ? options.memory_bytes : container.memory_bytes;
    context.containers.note_use(container);
  }
  return {};
}

bool is_container_session(const chat::Request& request) {
  return request.sandbox.names_container || execution::is_container_id(request.workspace);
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
  std::string folder;
  if (tool == VendorTool::kBashAndEditor) {
    folder = "outputs/" + random_token(kOutputFolderLetters);
    run.environment.emplace_back("OUTPUT_DIR", std::string(execution::kContainerFolder) + folder);
    folder += '/';
  }
  const bool is_edit = execution.call.language == kEditorLanguage;
  if (is_edit) {
    run.language = "bash";
    run.code = editor_program(execution.call);
  }
  TRY(execution.result, context.code.run(caller, run, observer));
  context.containers.note_use(container);

  if (tool == VendorTool::kPython || (tool == VendorTool::kBashAndEditor && !is_edit)) {
    if (const Status kept = keep_output_files(context, container, folder, execution); !kept) {
      execution.failure = kept.error().code;
      execution.result.stderr_text +=
          fmt::format("\nsandgate: the user did not get the files. {}\n", kept.error().message);
    }
  }
  return {};
}

}  // namespace sandgate::pipeline

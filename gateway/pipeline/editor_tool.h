// The file editor that a model is offered beside run_code, for Anthropic's current code tool. It
// runs in the sandbox, so it sees what code sees and can touch nothing else.
#pragma once

#include <string>
#include <string_view>

#include "gateway/chat/request.h"
#include "gateway/pipeline/events.h"

namespace sandgate::pipeline {

constexpr std::string_view kEditor = "text_editor_code_execution";
// The `language` of an execution that is a call of the editor. Its `code` is the arguments.
constexpr std::string_view kEditorLanguage = "editor";

chat::Tool editor_tool();
// The error is written for the model.
Result<ExecutionStarted> parse_editor_call(const chat::ToolCall& call);
// The Bash code that carries the call out.
std::string editor_program(const ExecutionStarted& call);
// What editor.py printed: an object with a `kind` or an `error_code`. Null if it did not get to,
// or if the execution was not the editor's.
Json editor_result(const ExecutionFinished& finished);
std::string describe_edit(const Json& result);

}  // namespace sandgate::pipeline

// The sandbox's executions as the blocks of Anthropic's code execution tools.
#pragma once

#include "gateway/chat/request.h"
#include "gateway/pipeline/events.h"

namespace sandgate::api {

Json code_call_block(const pipeline::ExecutionStarted& call, chat::SandboxOptions::Tool tool);
Json code_result_block(const pipeline::ExecutionFinished& execution,
                       chat::SandboxOptions::Tool tool);
// Whether a block of a history is one of those.
bool shows_execution(const Json& block);
// Notes those among the blocks of an assistant's message.
void note_executions(const Json& content, chat::AnswerSource& source);

}  // namespace sandgate::api

// Makes a request ready for its first round.
#pragma once

#include "gateway/pipeline/context.h"
#include "gateway/pipeline/pipeline.h"

namespace sandgate::pipeline {

bool runs_code(const chat::Request& request);

void read_agent_suffix(chat::Request& request);

// For a request whose conversation has been recalled. Returns whether its workspace has files.
Result<bool> prepare(const Context& context, const Caller& caller, const RunOptions& options,
                     std::string_view about_files, chat::Request& request);

}  // namespace sandgate::pipeline

// Makes a request ready for its first round.
#pragma once

#include "gateway/pipeline/context.h"
#include "gateway/pipeline/pipeline.h"

namespace sandgate::pipeline {

bool runs_code(const chat::Request& request);

struct Prepared {
  std::size_t history_length = 0;  // The messages from here on are the run's own.
  bool workspace_has_files = false;
};

void read_agent_suffix(chat::Request& request);

// For a request whose conversation has been recalled.
Result<Prepared> prepare(const Context& context, const Caller& caller, const RunOptions& options,
                         std::string_view about_files, chat::Request& request);

}  // namespace sandgate::pipeline

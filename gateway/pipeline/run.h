// One request to a model, from the choice of the model to the last round of the agent loop.
#pragma once

#include "gateway/pipeline/context.h"
#include "gateway/pipeline/pipeline.h"

namespace sandgate::pipeline {

Outcome run_request(const Context& context, const Caller& caller, chat::Request& request,
                    const RunOptions& options, Listener& listener);

}  // namespace sandgate::pipeline

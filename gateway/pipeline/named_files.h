// The stored files that a request's messages name by id. No provider ever gets such an id.
#pragma once

#include "gateway/pipeline/context.h"
#include "gateway/pipeline/pipeline.h"

namespace sandgate::pipeline {

// Puts each file's content in the place of its id. If the model can run code, the files are also
// listed for its sandbox, and those that it cannot read as a message are only there.
Status load_named_files(const Context& context, const Caller& caller, const RunOptions& options,
                        chat::Request& request);

}  // namespace sandgate::pipeline

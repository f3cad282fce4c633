// Which model a request would get, and the most that it could cost. No provider is called.
#pragma once

#include "gateway/pipeline/context.h"
#include "gateway/pipeline/pipeline.h"

namespace sandgate::pipeline {

Result<RoutePreview> preview_request(const Context& context, const Caller& caller,
                                     chat::Request request, const RunOptions& options);

}  // namespace sandgate::pipeline

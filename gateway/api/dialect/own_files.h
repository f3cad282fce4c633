// Lets a request that names its caller's files be forwarded, with their content in place.
#pragma once

#include <optional>

#include "gateway/http/exchange.h"
#include "gateway/pipeline/pipeline.h"
#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::api {

// Nothing if the request names no file, or one that only translation can give to a model.
Result<std::optional<forwarding::NativeRequest>> with_own_files(
    pipeline::Pipeline& pipeline, http::Exchange& exchange,
    const forwarding::NativeRequest& request);

}  // namespace sandgate::api

// Counts a prompt's tokens free of charge: exactly where the model's provider can be asked in the
// client's dialect, and otherwise by an estimate.
#pragma once

#include <functional>

#include "gateway/http/exchange.h"
#include "gateway/pipeline/pipeline.h"
#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::api {

Status send_token_count(pipeline::Pipeline& pipeline, http::Exchange& exchange,
                        const forwarding::NativeRequest& request,
                        const std::function<Result<chat::Request>()>& translate);

}  // namespace sandgate::api

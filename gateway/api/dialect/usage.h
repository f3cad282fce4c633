// A run's `usage` in each dialect. Each is defined with its dialect's reply.
#pragma once

#include "gateway/pipeline/events.h"

namespace sandgate::api {

Json chat_usage_json(const pipeline::Outcome& outcome);
Json responses_usage_json(const pipeline::Outcome& outcome);
Json messages_usage_json(const TokenUsage& usage);  // Without the cost.

}  // namespace sandgate::api

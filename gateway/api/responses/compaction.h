// Shortens a conversation. OpenAI does that for its own models. Any other model writes a summary,
// which travels in a `compaction` item as OpenAI's own does.
#pragma once

#include <cstdint>

#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/native_chat.h"
#include "gateway/api/responses/threaded_request.h"

namespace sandgate::api {

// POST /v1/responses/compact
Status compact(pipeline::Pipeline& pipeline, http::Exchange& exchange, ThreadedRequest& request);

enum class CompactionForm : std::uint8_t {
  kResponse,   // For a `compaction_trigger` item: a response with the one item.
  kCompacted,  // For the route: the user's messages, and then the item.
};
Translation compaction_by_summary(http::Exchange& exchange, ParsedResponses parsed,
                                  CompactionForm form);

// The summary in a `compaction` item, as the model gets it. Fails for one that OpenAI made.
Result<chat::Message> read_compaction(const JsonFields& item);

}  // namespace sandgate::api

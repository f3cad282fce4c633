// The content blocks of a request to Anthropic, and their cache marks.
#pragma once

#include "gateway/providers/encoding/history.h"

namespace sandgate::providers {

// For a Text or Refusal part: text, a document or a search result.
Json spoken_block(const chat::Part& part);
Json thinking_block(const chat::Part& part);
Result<Json> media_block(const chat::Media& media, const router::Model& model);
Result<Json> result_block(const ToolUse& use, const router::Model& model);

Json with_mark(Json block, chat::CacheMark mark);
// Keeps the last marks, which cover the most, and lets no hour follow five minutes.
void limit_cache_marks(Json& body);

}  // namespace sandgate::providers

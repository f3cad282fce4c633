// Citations as OpenAI's dialects show them. Their places count characters, and ours count bytes.
#pragma once

#include <cstdint>
#include <string_view>

#include "gateway/chat/message.h"

namespace sandgate::api {

std::int64_t count_characters(std::string_view text);
// {url, title, start_index, end_index} for a passage of `text`.
Json url_citation_json(const chat::Citation& citation, std::string_view text,
                       std::int64_t characters_before = 0);

}  // namespace sandgate::api

// Anthropic's blocks for searches, fetches and citations: written for any vendor's work, and read
// when a client sends them back.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gateway/api/dialect/fields.h"

namespace sandgate::api {

// For the `name` of a tool or of a `server_tool_use` block.
std::optional<chat::HostedKind> hosted_kind_named(std::string_view name);

bool is_hosted_block(const Json& block);
Result<chat::Part> read_hosted_block(const JsonFields& block);
Status read_block_citations(const JsonFields& block, chat::Text& text);

// For a hosted call or result. Null if the dialect has no block for it.
Json hosted_block_json(const chat::Part& part);
// Likewise.
Json block_citation_json(const chat::Citation& citation);
// Anthropic's citations have no places: a passage with citations is a text block of its own.
std::vector<Json> cited_text_blocks(std::string_view text,
                                    const std::vector<chat::Citation>& citations);

}  // namespace sandgate::api

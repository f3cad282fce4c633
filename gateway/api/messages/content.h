// The conversation of a Messages request: its system prompt, its turns and their blocks.
#pragma once

#include <vector>

#include "gateway/api/dialect/fields.h"

namespace sandgate::api {

Status read_anthropic_conversation(const JsonFields& body, const std::vector<JsonFields>& turns,
                                   ParsedChat& parsed);

}  // namespace sandgate::api

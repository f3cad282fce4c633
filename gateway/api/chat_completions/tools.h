// The tools of a Chat Completions request, and the calls in its messages.
#pragma once

#include "gateway/api/dialect/fields.h"

namespace sandgate::api {

// With the choice among them, and `web_search_options`.
Status read_chat_tools(const JsonFields& body, ParsedChat& parsed);
Result<chat::Part> read_chat_call(const JsonFields& call);

}  // namespace sandgate::api

// OpenAI's code tools find the files and images of a request's input in their container.
#pragma once

#include <vector>

#include "common/json.h"
#include "gateway/chat/hosted_tools.h"
#include "gateway/http/budget.h"

namespace sandgate::api {

// For a body that is yet to be parsed. A file that only code can read leaves it, and a text that
// names the file takes its place. With `store: false`, only those are returned.
Result<std::vector<chat::InlineFile>> take_inline_files(Json& body, http::MemoryShare& memory);

}  // namespace sandgate::api

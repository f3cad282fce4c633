#pragma once

#include <functional>
#include <string_view>

#include "common/json.h"
#include "gateway/http/budget.h"

namespace sandgate::http {

// Parses a client's JSON after taking the memory for its tree. The size of the text says little
// about that: a list of zeros takes twenty times its text for each copy.
Result<Json> parse_within_budget(std::string_view text, MemoryShare& memory);
// The same for a text that has been read already, and whose tree `build` makes.
Result<Json> build_within_budget(std::string_view text, MemoryShare& memory,
                                 const std::function<Result<Json>()>& build);
// The same for a request's whole body, of which an empty one is an empty object.
Result<Json> parse_body(std::string_view body, MemoryShare& memory);

}  // namespace sandgate::http

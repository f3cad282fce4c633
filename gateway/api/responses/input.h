// The conversation of a Responses request: its items and their parts.
#pragma once

#include <vector>

#include "gateway/api/dialect/fields.h"

namespace sandgate::api {

// Fills `parsed.input`. Returns the items, since some of them hold tools or settings.
Result<std::vector<JsonFields>> read_responses_input(const JsonFields& body,
                                                     ParsedResponses& parsed);

}  // namespace sandgate::api

// The parts of OpenAI's and Anthropic's APIs that Sandgate does not serve.
#pragma once

#include <optional>
#include <string_view>

#include "common/result.h"

namespace sandgate::api {

// For a request that no route takes. Nothing if neither vendor has such a route.
std::optional<Error> explain_unserved(std::string_view method, std::string_view path);

}  // namespace sandgate::api

// How the vendors' clients ask for the sandbox, and name its container and files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/json_fields.h"
#include "gateway/chat/request.h"

namespace sandgate::api {

// OpenAI's `file_ids`, `memory_limit` and `network_policy`.
Status read_container_options(const JsonFields& container, chat::SandboxOptions& options);
// The largest of OpenAI's sizes, such as "4g", that fits.
std::string_view memory_limit_name(std::optional<std::int64_t> bytes);

}  // namespace sandgate::api

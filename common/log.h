// Structured logs: one JSON object per line on standard error. Never log a key or a prompt.
#pragma once

#include <string>
#include <string_view>

#include "common/json.h"

namespace sandgate::log {

using Fields = std::initializer_list<JsonField>;

void debug(std::string_view event, Fields fields = {});
void info(std::string_view event, Fields fields = {});
void warn(std::string_view event, Fields fields = {});
void error(std::string_view event, Fields fields = {});

// The levels are "debug", "info", "warn", "error" and "off".
bool is_level(std::string_view name);
void set_level(std::string_view name);

}  // namespace sandgate::log

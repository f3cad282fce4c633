// Reads the `usage` object of Anthropic's Messages API.
#pragma once

#include <string_view>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

// Later events repeat only some counters, so those that are absent keep their values.
void read_anthropic_usage(const Json& counters, Metering& metering);

// Anthropic bills a refusal that comes before any output only in some categories.
bool is_billed_without_output(std::string_view category);

}  // namespace sandgate::providers

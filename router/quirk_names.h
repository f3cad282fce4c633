// What a row may list under `quirks` beside the members of Quirks, and under `limits`.
// docs/models.md explains each.
#pragma once

#include <string_view>

namespace sandgate::router {

constexpr std::string_view kNamedQuirks[] = {
    "no_search_with_tools",
    "thinking_off_between_tools",
};

constexpr std::string_view kNamedLimits[] = {
    "max_tools",
};

}  // namespace sandgate::router

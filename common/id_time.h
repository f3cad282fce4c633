// Reads back the time that new_id() puts at the start of an id.
#pragma once

#include <optional>
#include <string_view>

#include "common/clock.h"

namespace sandgate {

// Nothing if new_id() cannot have made it.
std::optional<UnixMillis> time_of_id(std::string_view id);

// Sorts before the ids that new_id() makes at `moment` or later, and after earlier ones.
std::string first_id_at(std::string_view prefix, UnixMillis moment);

}  // namespace sandgate

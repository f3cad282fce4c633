// Makes a PNG smaller. Generated code wrote it, so no image library is given it: this reads only
// the plain form that plotting libraries write, one row at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sandgate::pipeline {

// Divides both sides by `factor`. Nothing for a broken file, or one that has a palette, is
// interlaced, has other than 8 bits in a channel or a side above 8,000 pixels.
std::optional<std::string> shrink_png(std::string_view png, std::uint32_t factor);

}  // namespace sandgate::pipeline

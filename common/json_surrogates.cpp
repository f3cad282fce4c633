#include "common/json_surrogates.h"

#include <charconv>
#include <cstddef>
#include <cstdint>

namespace sandgate {
namespace {

constexpr std::string_view kReplacementEscape = "\\ufffd";

enum class Surrogate : std::uint8_t { kNone, kHigh, kLow };

Surrogate surrogate_at(std::string_view json, std::size_t position) {
  const std::string_view escape = json.substr(position, kReplacementEscape.size());
  if (!escape.starts_with("\\u")) {
    return Surrogate::kNone;
  }
  unsigned unit = 0;
  std::from_chars(escape.data() + 2, escape.data() + escape.size(), unit, 16);
  if (unit < 0xD800 || unit > 0xDFFF) {
    return Surrogate::kNone;
  }
  return unit < 0xDC00 ? Surrogate::kHigh : Surrogate::kLow;
}

}  // namespace

std::optional<std::string> mend_lone_surrogates(std::string_view json) {
  constexpr std::size_t kLength = kReplacementEscape.size();
  std::optional<std::string> mended;
  for (std::size_t at = json.find('\\'); at != std::string_view::npos; at = json.find('\\', at)) {
    const Surrogate half = surrogate_at(json, at);
    if (half == Surrogate::kNone) {
      at += 2;  // The escaped character may be a backslash.
    } else if (half == Surrogate::kHigh && surrogate_at(json, at + kLength) == Surrogate::kLow) {
      at += 2 * kLength;
    } else {
      if (!mended) {
        mended = json;
      }
      mended->replace(at, kLength, kReplacementEscape);
      at += kLength;
    }
  }
  return mended;
}

}  // namespace sandgate

// JavaScript cuts a string in the middle of an emoji, and then writes the half as "\ud83c". Parsers
// and providers refuse that, and would refuse every later turn of the conversation with it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sandgate {

// The JSON text with each such half replaced by the escape of U+FFFD, which is just as long.
// Nothing if it has none.
std::optional<std::string> mend_lone_surrogates(std::string_view json);

}  // namespace sandgate

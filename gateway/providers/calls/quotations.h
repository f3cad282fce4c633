// Providers quote what they refuse, and the request log must hold no prompt.
#pragma once

#include <string>
#include <string_view>

namespace sandgate::upstream {

// The start of `message`, with "[...]" for each quotation, long word or run of three words that it
// shares with the request's `body`. The names of fields stay.
std::string without_quotations(std::string_view message, std::string_view body);

}  // namespace sandgate::upstream

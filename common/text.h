// Small helpers for UTF-8 and ASCII text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sandgate {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);  // ASCII only.
bool equals_ignoring_case(std::string_view a, std::string_view b);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& items, std::string_view separator);
// The whole text must be the number.
std::optional<std::int64_t> parse_int(std::string_view text);

// The length of the well-formed UTF-8 character that starts `text`, or 0 if there is none.
std::size_t utf8_character_length(std::string_view text);
bool is_valid_utf8(std::string_view text);
// C0, DEL and C1: a terminal would act on them.
bool has_control_character(std::string_view text);
// Replaces each invalid byte with U+FFFD.
std::string repair_utf8(std::string_view text);
// At most `max_bytes` from the start or the end, cut between characters.
std::string_view utf8_head(std::string_view text, std::size_t max_bytes);
std::string_view utf8_tail(std::string_view text, std::size_t max_bytes);

// Escapes all but unreserved characters and those in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = {});
std::optional<std::string> percent_decode(std::string_view text);

// For "did you mean": up to `count` candidates, the closest by edit distance first.
std::vector<std::string> nearest_names(std::string_view name,
                                       const std::vector<std::string>& candidates,
                                       std::size_t count);

}  // namespace sandgate

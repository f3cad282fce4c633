// Reads a field that a person typed.
#pragma once

#include <fmt/core.h>

#include <string>

#include "common/json_fields.h"
#include "common/text.h"

namespace sandgate::web {

inline Result<std::string> trimmed_text(const JsonFields& fields, std::string_view key,
                                        std::size_t most_bytes, const std::string& fallback = {}) {
  TRY(const std::string text, fields.text(key, fallback));
  if (text.size() > most_bytes) {
    return invalid_field(key, fmt::format("is longer than {} bytes", most_bytes));
  }
  return std::string(trim(text));
}

}  // namespace sandgate::web

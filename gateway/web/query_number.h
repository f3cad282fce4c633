#pragma once

#include <fmt/core.h>

#include "common/text.h"
#include "gateway/http/exchange.h"

namespace sandgate::web {

inline Result<std::int64_t> query_number(const http::Exchange& exchange, std::string_view name,
                                         std::int64_t fallback, std::int64_t min,
                                         std::int64_t max) {
  const std::string text = exchange.query(name);
  const auto number = text.empty() ? fallback : parse_int(text);
  if (!number || *number < min || *number > max) {
    return invalid_field(name, fmt::format("must be a number from {} to {}", min, max));
  }
  return *number;
}

}  // namespace sandgate::web

#include "router/model.h"

#include <algorithm>

namespace sandgate::router {

bool Quirks::has(std::string_view name) const {
  return std::ranges::find(named, name) != named.end();
}

std::optional<std::int64_t> Quirks::limit(std::string_view name) const {
  const auto found =
      std::ranges::find_if(limits, [&](const auto& entry) { return entry.first == name; });
  return found == limits.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace sandgate::router

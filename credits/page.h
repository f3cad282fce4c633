#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sandgate::credits {

// Sorts after every id.
constexpr std::string_view kAfterAllIds = "z";

struct PageRequest {
  static constexpr std::int64_t kMaxLimit = 1000;
  std::int64_t limit = 100;
  std::string after;  // The `next` of the page before; empty for the first.
};

template <typename Item>
struct Page {
  std::vector<Item> items;
  std::string next;  // Empty on the last page.
};

}  // namespace sandgate::credits

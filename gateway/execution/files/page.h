// One page of a list that is sorted by time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace sandgate::execution {

struct PageQuery {
  std::string after;  // The id of the last item of the page before. It may be deleted by now.
  std::int64_t limit = 20;
  bool is_oldest_first = false;
};

template <typename Item>
struct Page {
  std::vector<Item> items;
  bool has_more = false;
};

// Whether it could be an id, and so is fit to be sent to the database.
inline bool is_id_text(const std::string& text) {
  constexpr std::size_t kLongestId = 64;
  return text.size() <= kLongestId &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

// The part of an id that sorts by time, whatever its prefix is.
inline std::string ordinal_of(const std::string& id) {
  return id.substr(id.find_first_of("-_") + 1);
}

// The ordinal that a page begins behind.
inline std::string page_start(const PageQuery& query) {
  return query.after.empty() && !query.is_oldest_first ? "~" : ordinal_of(query.after);
}

}  // namespace sandgate::execution

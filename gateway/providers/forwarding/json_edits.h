// Changes to an indexed JSON text. All that they do not touch is copied as it was written.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gateway/providers/forwarding/json_index.h"

namespace sandgate::forwarding {

// Values are given as JSON text. Of two edits to one place, the later counts.
class JsonEdits {
 public:
  // Replaces the member, or adds it at the end. Does nothing if `object` is no object.
  void set(JsonView object, std::string_view key, std::string json);
  // Adds an item at the end. Does nothing if `array` is no array.
  void append(JsonView array, std::string json);
  // These two take a member or an item, and do nothing for one that is missing.
  void replace(JsonView value, std::string json);
  void remove(JsonView value) { replace(value, {}); }

  [[nodiscard]] std::string apply(JsonView value) const;

 private:
  struct Edit {
    bool is_replaced = false;
    std::string replacement;                                     // Empty removes it.
    std::vector<std::pair<std::string, std::string>> additions;  // With no key in an array.
  };

  void write(JsonView value, std::string& out) const;

  std::map<const JsonSpan*, Edit> edits_;
};

// `text` as a JSON string.
std::string json_string(std::string_view text);

}  // namespace sandgate::forwarding

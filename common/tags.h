// Labels on a request's charges, such as project=apollo, by which reports group and filter.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/json.h"

namespace sandgate {

class Tags {
 public:
  static constexpr std::size_t kMostTags = 10;

  // From "project=apollo,team=x". An error names `field`.
  static Result<Tags> parse(std::string_view text, std::string_view field);
  static Tags from_stored(std::string_view stored);
  // In lower case, as names are kept.
  static Result<std::string> checked_name(std::string_view name, std::string_view field);

  // Replaces a tag of the same name.
  Status set(std::string_view name, std::string_view value, std::string_view field);

  [[nodiscard]] const std::map<std::string, std::string>& all() const { return values_; }
  // ",name=value,name=value,", or empty. This form is stored.
  [[nodiscard]] std::string stored() const;
  // Null if there are none.
  [[nodiscard]] Json to_json() const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace sandgate

#include "common/tags.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"

namespace sandgate {
namespace {

constexpr std::size_t kLongestTagName = 40;
constexpr std::size_t kLongestTagValue = 128;

}  // namespace

Result<Tags> Tags::parse(std::string_view text, std::string_view field) {
  Tags tags;
  for (const std::string_view pair : split(text, ',')) {
    if (trim(pair).empty()) {
      continue;
    }
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      return invalid_field(field, "must be written as project=apollo,team=x");
    }
    const std::size_t before = tags.values_.size();
    TRY_OK(tags.set(pair.substr(0, equals), pair.substr(equals + 1), field));
    if (tags.values_.size() == before) {
      return invalid_field(field, "names a tag twice");
    }
  }
  return tags;
}

Tags Tags::from_stored(std::string_view stored) {
  return stored.empty() ? Tags() : parse(stored, "tags").value_or(Tags());
}

Result<std::string> Tags::checked_name(std::string_view name, std::string_view field) {
  std::string lower = to_lower(trim(name));
  if (lower.empty() || lower.size() > kLongestTagName ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-") != std::string::npos) {
    return invalid_field(field, fmt::format("must have tag names of 1 to {} letters from a to z, "
                                            "digits, dots, hyphens and underscores",
                                            kLongestTagName));
  }
  return lower;
}

Status Tags::set(std::string_view name, std::string_view value, std::string_view field) {
  TRY(std::string key, checked_name(name, field));
  value = trim(value);
  if (value.empty() || value.size() > kLongestTagValue || value.contains(',') ||
      !is_valid_utf8(value) || has_control_character(value)) {
    return invalid_field(field, fmt::format("must have tag values of 1 to {} bytes of UTF-8, on "
                                            "one line and without commas",
                                            kLongestTagValue));
  }
  if (values_.size() == kMostTags && !values_.contains(key)) {
    return invalid_field(field, fmt::format("must make at most {} tags in all", kMostTags));
  }
  values_[std::move(key)] = value;
  return {};
}

std::string Tags::stored() const {
  std::string text;
  for (const auto& [name, value] : values_) {
    text.append(",").append(name).append("=").append(value);
  }
  return text.empty() ? text : text + ",";
}

Json Tags::to_json() const {
  Json json;
  for (const auto& [name, value] : values_) {
    json.set(name, value);
  }
  return json;
}

}  // namespace sandgate

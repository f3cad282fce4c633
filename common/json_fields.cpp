#include "common/json_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/text.h"

namespace sandgate {

Result<JsonFields> JsonFields::of(const Json& object, std::string path, JsonReads* reads) {
  if (object.is_object()) {
    if (reads != nullptr) {
      reads->entered.push_back(&object);
    }
    return JsonFields(object, std::move(path), reads);
  }
  if (path.empty()) {
    return fail(Code::kInvalid, "The request body must be a JSON object");
  }
  return invalid_field(path, "must be an object");
}

const Json& JsonFields::take(std::string_view key) const {
  const Json& value = json()[key];
  if (reads_ != nullptr && !value.is_null()) {
    reads_->taken.push_back(&value);
  }
  return value;
}

void JsonFields::skip(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    std::ignore = take(key);
  }
}

const Json& JsonFields::take_all() const {
  if (reads_ != nullptr) {
    reads_->taken.push_back(object_);
  }
  return *object_;
}

std::string JsonFields::path_of(std::string_view key) const {
  return path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
}

Result<std::string> JsonFields::required_text(std::string_view key) const {
  if (!object_->has(key)) {
    return invalid_field(path_of(key), "is required");
  }
  return text(key);
}

Result<std::string> JsonFields::text(std::string_view key, std::string fallback) const {
  const Json& value = take(key);
  if (value.is_null()) {
    return fallback;
  }
  if (!value.is_string()) {
    return invalid_field(path_of(key), "must be a string");
  }
  return value.as_string();
}

Result<std::optional<bool>> JsonFields::flag(std::string_view key) const {
  const Json& value = take(key);
  if (value.is_null()) {
    return std::optional<bool>();
  }
  if (!value.is_bool()) {
    return invalid_field(path_of(key), "must be true or false");
  }
  return std::optional(value.as_bool());
}

Result<std::optional<std::int64_t>> JsonFields::integer(std::string_view key, std::int64_t min,
                                                        std::int64_t max) const {
  const Json& value = take(key);
  if (value.is_null()) {
    return std::nullopt;
  }
  // Some clients write 100 as 100.0.
  const std::int64_t number = value.as_int();
  const bool is_whole = value.is_int() || value.as_double(NAN) == static_cast<double>(number);
  if (!is_whole || number < min || number > max) {
    return invalid_field(path_of(key),
                         fmt::format("must be a whole number from {} to {}", min, max));
  }
  return number;
}

Result<std::optional<double>> JsonFields::number(std::string_view key, double min,
                                                 double max) const {
  const Json& value = take(key);
  if (value.is_null()) {
    return std::nullopt;
  }
  if (!value.is_number() || value.as_double() < min || value.as_double() > max) {
    return invalid_field(path_of(key), fmt::format("must be a number from {} to {}", min, max));
  }
  return value.as_double();
}

Result<std::vector<std::string>> JsonFields::texts(std::string_view key) const {
  const Json& value = take(key);
  const auto is_string = [](const Json& item) { return item.is_string(); };
  if (!(value.is_null() || value.is_array()) || !std::ranges::all_of(value.items(), is_string)) {
    return invalid_field(path_of(key), "must be a list of strings");
  }
  std::vector<std::string> result;
  result.reserve(value.size());
  for (const Json& item : value.items()) {
    result.push_back(item.as_string());
  }
  return result;
}

Result<JsonFields> JsonFields::object(std::string_view key) const {
  static const Json kEmpty = Json::object();
  return of(object_->has(key) ? json()[key] : kEmpty, path_of(key), reads_);
}

Result<std::vector<JsonFields>> JsonFields::objects(std::string_view key) const {
  const Json& value = json()[key];
  if (!value.is_null() && !value.is_array()) {
    return invalid_field(path_of(key), "must be a list");
  }
  if (reads_ != nullptr) {
    reads_->entered.push_back(&value);
  }
  std::vector<JsonFields> result;
  result.reserve(value.size());
  for (const Json& item : value.items()) {
    TRY(JsonFields fields, of(item, fmt::format("{}[{}]", path_of(key), result.size()), reads_));
    result.push_back(std::move(fields));
  }
  return result;
}

Status JsonFields::allow_only(std::initializer_list<std::string_view> keys) const {
  constexpr std::size_t kShownBytes = 64;
  for (const JsonMember& member : object_->members()) {
    if (std::ranges::find(keys, member.key) == keys.end()) {
      return invalid_field(
          path_of(utf8_head(member.key, kShownBytes)),
          "is not a known field; the fields are " + join({keys.begin(), keys.end()}, ", "));
    }
  }
  return {};
}

}  // namespace sandgate

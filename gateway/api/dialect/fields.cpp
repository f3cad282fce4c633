#include "gateway/api/dialect/fields.h"

#include <fmt/core.h>

#include "common/text.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMaxQuotedBytes = 64;

}  // namespace

bool is_one_of(std::string_view name, Names names) {
  for (const std::string_view candidate : names) {
    if (candidate == name) {
      return true;
    }
  }
  return false;
}

Failure unsupported(const JsonFields& object, std::string_view key, std::string_view problem) {
  Failure failure = invalid_field(object.path_of(key), problem);
  failure.error().reason = "unsupported_parameter";
  return failure;
}

Failure unsupported_type(const JsonFields& object, std::string_view expected) {
  const std::string& type = object.json()["type"].as_string();
  if (type.empty()) {
    return invalid_field(object.path_of("type"), fmt::format("is required: {}", expected));
  }
  return unsupported(object, "type",
                     fmt::format("is \"{}\", which is not supported here: use {}",
                                 utf8_head(type, kMaxQuotedBytes), expected));
}

Result<std::string> read_name(const JsonFields& object, std::string_view key) {
  TRY(std::string name, object.required_text(key));
  if (name.empty()) {
    return invalid_field(object.path_of(key), "must not be empty");
  }
  return name;
}

Result<std::string> read_enum(const JsonFields& object, std::string_view key, Names values) {
  if (!object.json().has(key)) {
    return std::string();
  }
  return read_required_enum(object, key, values);
}

Result<std::string> read_required_enum(const JsonFields& object, std::string_view key,
                                       Names values) {
  const std::string& value = object.take(key).as_string();
  if (is_one_of(value, values)) {
    return value;
  }
  const std::vector<std::string> listed(values.begin(), values.end());
  return invalid_field(object.path_of(key), "must be one of: " + join(listed, ", "));
}

Result<bool> read_flag(const JsonFields& object, std::string_view key, bool fallback) {
  TRY(const std::optional<bool> value, object.flag(key));
  return value.value_or(fallback);
}

Result<JsonFields> read_required_object(const JsonFields& object, std::string_view key) {
  if (!object.json().has(key)) {
    return invalid_field(object.path_of(key), "is required");
  }
  return object.object(key);
}

Result<std::vector<JsonFields>> read_nonempty_list(const JsonFields& object, std::string_view key) {
  TRY(std::vector<JsonFields> items, object.objects(key));
  if (items.empty()) {
    return invalid_field(object.path_of(key), "is required and must not be empty");
  }
  return items;
}

Result<std::vector<JsonFields>> as_parts(const JsonFields& object, std::string_view key) {
  if (!object.json()[key].is_array()) {
    return invalid_field(object.path_of(key), "must be a string or a list");
  }
  return object.objects(key);
}

const std::string& type_of(const JsonFields& object) { return object.take("type").as_string(); }

}  // namespace sandgate::api

#include "gateway/providers/encoding/json_schema.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "common/text.h"

namespace sandgate::providers {
namespace {

constexpr std::string_view kMapsOfSchemas[] = {"properties", "$defs", "definitions",
                                               "patternProperties"};
constexpr std::string_view kHoldersOfSchemas[] = {
    "items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties"};

template <typename Names>
bool is_among(std::string_view name, const Names& names) {
  return std::find(std::begin(names), std::end(names), name) != std::end(names);
}

constexpr std::string_view kComposers[] = {"$ref", "allOf", "anyOf", "oneOf", "not", "enum"};
constexpr std::string_view kCommonFormats[] = {"date-time", "time", "date", "duration", "email",
                                               "hostname",  "ipv4", "ipv6", "uuid"};

// Gathers the properties of an object that is composed of others.
class PropertyGatherer {
 public:
  explicit PropertyGatherer(const Json& root) : root_(root) {}

  // Returns the names that every match of `node` must have.
  std::set<std::string> gather(const Json& node, int depth = 0) {
    std::set<std::string> required;
    // References can form cycles, or multiply.
    if (depth > kMaxDepth || ++visits_ > kMaxVisits) {
      return required;
    }
    for (const Json& name : node["required"].items()) {
      required.insert(name.as_string());
    }
    for (const JsonMember& property : node["properties"].members()) {
      Json::Array& forms = forms_.slot(property.key).edit_items();
      if (std::ranges::count(forms, property.value) == 0) {
        forms.push_back(property.value);
      }
    }
    if (node.has("$ref")) {
      required.merge(gather(resolve(node["$ref"].as_string()), depth + 1));
    }
    for (const Json& part : node["allOf"].items()) {
      required.merge(gather(part, depth + 1));
    }
    required.merge(gather_choices(node["anyOf"], depth + 1));
    required.merge(gather_choices(node["oneOf"], depth + 1));
    return required;
  }

  [[nodiscard]] Json properties() const {
    Json properties = Json::object();
    for (const auto& [name, forms] : forms_.members()) {
      properties.set(name, forms.size() == 1 ? forms.at(0) : Json::object({{"anyOf", forms}}));
    }
    return properties;
  }

 private:
  static constexpr int kMaxDepth = 8;
  static constexpr int kMaxVisits = 256;

  std::set<std::string> gather_choices(const Json& choices, int depth) {
    std::set<std::string> shared =
        choices.size() > 0 ? gather(choices.at(0), depth) : std::set<std::string>();
    for (std::size_t index = 1; index < choices.items().size(); ++index) {
      const std::set<std::string> own = gather(choices.at(index), depth);
      std::erase_if(shared, [&](const std::string& name) { return !own.contains(name); });
    }
    return shared;
  }

  [[nodiscard]] const Json& resolve(std::string_view reference) const {
    const Json* node = &root_;
    for (const std::string_view step : split(reference, '/')) {
      node = step == "#" ? node : &(*node)[step];
    }
    return *node;
  }

  const Json& root_;
  Json forms_;  // The different schemas of each property.
  int visits_ = 0;
};

}  // namespace

bool has_composed_root(const Json& schema) {
  return std::ranges::any_of(kComposers, [&](std::string_view key) { return schema.has(key); });
}

Json with_plain_root(Json schema) {
  if (!has_composed_root(schema)) {
    return schema;
  }
  PropertyGatherer gatherer(schema);
  const std::set<std::string> required = gatherer.gather(schema);
  Json properties = gatherer.properties();
  Json rules;
  for (const std::string_view key : kComposers) {
    if (schema.has(key)) {
      rules.set(key, schema[key]);
      schema.erase(key);
    }
  }
  const std::string& description = schema["description"].as_string();
  schema.set("description", description + (description.empty() ? "" : " ") +
                                "The arguments must match " + rules.dump());
  schema.set("properties", std::move(properties));
  schema.set("required", Json::strings({required.begin(), required.end()}));
  return schema;
}

bool is_common_format(std::string_view format) { return is_among(format, kCommonFormats); }

void walk_schema(Json& schema, const std::function<void(Json&)>& visit) {
  if (schema.is_array()) {
    for (Json& item : schema.edit_items()) {
      walk_schema(item, visit);
    }
  }
  if (!schema.is_object()) {
    return;
  }
  visit(schema);
  for (JsonMember& member : schema.edit_members()) {
    if (is_among(member.key, kHoldersOfSchemas)) {
      walk_schema(member.value, visit);
    } else if (is_among(member.key, kMapsOfSchemas) && member.value.is_object()) {
      for (JsonMember& entry : member.value.edit_members()) {
        walk_schema(entry.value, visit);
      }
    }
  }
}

bool describes_object(const Json& schema) {
  const Json::Array& types = schema["type"].items();
  return schema["type"] == Json("object") || schema.has("properties") ||
         std::find(types.begin(), types.end(), Json("object")) != types.end();
}

std::size_t count_optional_properties(const Json& schema) {
  std::set<std::string_view> required;
  for (const Json& name : schema["required"].items()) {
    required.insert(name.as_string());
  }
  const Json::Object& properties = schema["properties"].members();
  return std::count_if(properties.begin(), properties.end(), [&](const JsonMember& property) {
    return !required.contains(property.key);
  });
}

Json parameters_schema(const Json& parameters) {
  Json schema = parameters;
  schema.set("type", "object");
  if (!schema.has("properties")) {
    schema.set("properties", Json::object());
  }
  return schema;
}

}  // namespace sandgate::providers

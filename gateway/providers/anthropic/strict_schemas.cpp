#include "gateway/providers/anthropic/strict_schemas.h"

#include <algorithm>
#include <map>
#include <set>

#include "gateway/providers/encoding/json_schema.h"

namespace sandgate::providers {
namespace {

constexpr std::size_t kMaxOptionalProperties = 24;
constexpr std::size_t kMaxUnions = 16;

constexpr std::string_view kBounds[] = {
    "minimum",   "maximum",  "exclusiveMinimum", "exclusiveMaximum", "multipleOf",   "minLength",
    "maxLength", "maxItems", "uniqueItems",      "minProperties",    "maxProperties"};

// A definition is closed once all that it refers to is closed. Those in a cycle never are.
bool is_recursive(Json& schema) {
  std::map<std::string, std::set<std::string>> users;  // Of each reference.
  std::map<std::string, std::size_t> open_references;  // Of each definition.
  for (const std::string holder : {"$defs", "definitions"}) {
    for (JsonMember definition : schema[holder].members()) {
      const std::string name = "#/" + holder + "/" + definition.key;
      std::size_t& count = open_references[name];
      walk_schema(definition.value, [&](Json& node) {
        count += node.has("$ref") && users[node["$ref"].as_string()].insert(name).second ? 1 : 0;
      });
    }
  }
  std::vector<std::string> closed;
  for (const auto& [name, count] : open_references) {
    if (count == 0) {
      closed.push_back(name);
    }
  }
  for (std::size_t next = 0; next < closed.size(); ++next) {
    for (const std::string& user : users[closed[next]]) {
      if (--open_references[user] == 0) {
        closed.push_back(user);
      }
    }
  }
  bool refers_to_root = false;
  walk_schema(schema, [&](Json& node) { refers_to_root |= node["$ref"] == Json("#"); });
  return refers_to_root || closed.size() < open_references.size();
}

void move_bounds_to_description(Json& node) {
  Json bounds;
  std::erase_if(node.edit_members(), [&](const JsonMember& member) {
    const bool is_bound = std::ranges::count(kBounds, member.key) > 0 ||
                          (member.key == "minItems" && member.value.as_int() > 1) ||
                          (member.key == "format" && member.value != Json("uri") &&
                           !is_common_format(member.value.as_string()));
    if (is_bound) {
      bounds.set(member.key, member.value);
    }
    return is_bound;
  });
  if (!bounds.is_null()) {
    const std::string& description = node["description"].as_string();
    node.set("description", description + (description.empty() ? "" : " ") + bounds.dump());
  }
}

}  // namespace

std::optional<Json> AnthropicGrammar::admit(Json schema) {
  std::size_t optional_properties = optional_properties_;
  std::size_t unions = unions_;
  bool has_free_keys = false;
  walk_schema(schema, [&](Json& node) {
    if (node.has("oneOf") && !node.has("anyOf")) {
      node.set("anyOf", node["oneOf"]);
      node.erase("oneOf");
    }
    unions += node.has("anyOf") || node["type"].is_array() ? 1 : 0;
    move_bounds_to_description(node);
    if (describes_object(node)) {
      const Json& others = node["additionalProperties"];
      has_free_keys |= others.is_object() || (others != Json(false) && !node.has("properties"));
      optional_properties += count_optional_properties(node);
      node.set("additionalProperties", false);
    }
  });
  if (has_free_keys || optional_properties > kMaxOptionalProperties || unions > kMaxUnions ||
      is_recursive(schema)) {
    return std::nullopt;
  }
  optional_properties_ = optional_properties;
  unions_ = unions;
  return schema;
}

}  // namespace sandgate::providers

// Helpers for fitting a JSON Schema to a vendor's rules.
#pragma once

#include <functional>
#include <string_view>

#include "common/json.h"

namespace sandgate::providers {

// A tool's parameters, with the root that every provider demands: an object.
Json parameters_schema(const Json& parameters);

// Whether the root is a choice among schemas, a sum of them or a reference to one.
bool has_composed_root(const Json& schema);
// For the providers that refuse such a root: one object with the properties of all its parts. How
// they go together is kept in its description.
Json with_plain_root(Json schema);

// Whether the `format` is one that both Anthropic and OpenAI can enforce.
bool is_common_format(std::string_view format);

// Visits the schema and then each schema in it, but not data such as defaults or property names.
// The parser has bounded the depth.
void walk_schema(Json& schema, const std::function<void(Json&)>& visit);

bool describes_object(const Json& schema);
std::size_t count_optional_properties(const Json& schema);

}  // namespace sandgate::providers

// The tools of a Responses request, and the choice among them.
#pragma once

#include <string>
#include <vector>

#include "gateway/api/dialect/fields.h"

namespace sandgate::api {

// The function that a model is offered for a tool of a namespace, which may be empty.
std::string function_name(const std::string& space, const std::string& name);
// For a call or a tool choice: the function that its `name` and `namespace` stand for.
Result<std::string> read_function_name(const JsonFields& object);
// The functions for a list of tools and namespaces.
std::vector<std::string> function_names(const Json& tools);

// Some of the input's `items` bring tools too, and can define an earlier one anew.
Status read_responses_tools(const JsonFields& body, const std::vector<JsonFields>& items,
                            ParsedResponses& parsed);

}  // namespace sandgate::api

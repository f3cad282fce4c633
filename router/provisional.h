// Models that the catalogue does not know yet. Each is made for one request, and kept nowhere.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "router/model.h"

namespace sandgate::router {

// The model `name` of the provider whose models are `known`, with the abilities of its nearest
// relative and the highest prices of its family. Null if `name` cannot be one of that provider's.
ModelPtr provisional_model(std::string_view name, const std::vector<ModelPtr>& known);

// How OpenRouter spells a maker's model: "anthropic/claude-opus-6.1" for "claude-opus-6-1".
std::string name_at_openrouter(std::string_view maker, std::string_view name);

// For metrics, where made-up ids must not add labels: all of a provider's share one.
std::string label_of(const Model& model);

}  // namespace sandgate::router

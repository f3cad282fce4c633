// What a model's name says about it, and what a new model takes from those that are known.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/json.h"
#include "router/model.h"

namespace sandgate::router {

// "anthropic" for "claude-opus-9". Empty if the name does not make the maker clear.
std::string_view maker_of_name(std::string_view name);
bool is_maker(std::string_view provider);
ModelKind kind_of_name(std::string_view name);

// "anthropic/claude-opus-5-6-20261221" has the words claude and opus, and the version 5.6.
struct ModelName {
  explicit ModelName(std::string_view id);

  std::string source;  // "anthropic/", or "openrouter/qwen/".
  std::vector<std::string> words;
  std::vector<std::int64_t> version;
};

// Higher for the better guide to a new model's rules. Empty if `known` is of another family.
std::vector<std::int64_t> kinship(const ModelName& wanted, const ModelName& known);

// The row, among those of the same source and kind, that a new model is most likely to behave
// like. Null if there is none.
const Json& nearest_relative(const std::map<std::string, Json>& rows, const std::string& id,
                             ModelKind kind);
// Fills in what `row` leaves open, except the prices of input and output.
void inherit(Json& row, const Json& relative);

}  // namespace sandgate::router

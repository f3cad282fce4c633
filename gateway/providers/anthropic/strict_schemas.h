// Fits strict JSON Schemas to Anthropic's rules.
#pragma once

#include <optional>

#include "common/json.h"

namespace sandgate::providers {

// Anthropic compiles the strict schemas of a request into one grammar, whose size is limited.
class AnthropicGrammar {
 public:
  // The schema with its objects closed, and with the bounds and formats that a grammar cannot hold
  // moved into descriptions. Nothing if it is recursive, has free keys, or there is no room left
  // for it.
  std::optional<Json> admit(Json schema);

 private:
  std::size_t optional_properties_ = 0;
  std::size_t unions_ = 0;
};

}  // namespace sandgate::providers

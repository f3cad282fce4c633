// For `sandgate doctor`: whether each provider takes the keys that it would be sent.
#pragma once

#include <string>
#include <vector>

#include "gateway/base/command.h"

namespace sandgate::upstream {

struct KeyFinding {
  std::string provider;
  bool works = false;
  std::string detail;  // Never the key itself.
};

// Makes one free call for each key, the stored ones included.
Result<std::vector<KeyFinding>> try_provider_keys(const cli::Invocation& invocation);

}  // namespace sandgate::upstream

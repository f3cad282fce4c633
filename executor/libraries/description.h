// What a model is told about the sandbox's languages, libraries and tools.
#pragma once

#include <string>

#include "common/json.h"
#include "executor/settings.h"

namespace sandgate::executor {

// `found` is what runtime/tools/probe.py prints.
std::string describe_runtime(const Json& found, const Settings& settings);

}  // namespace sandgate::executor

// The runtime: the Python libraries that all code can import. It is built on the host from
// requirements.lock, and sandboxes see it read-only.
#pragma once

#include <string>
#include <string_view>

#include "common/result.h"
#include "executor/settings.h"

namespace sandgate::executor {

// As seen from inside a sandbox.
constexpr const char* kRuntimeFolder = "/runtime";
constexpr const char* kRuntimePython = "/runtime/bin/python";

constexpr std::string_view kRuntimeMissing = "runtime_missing";  // The reason of an error.

// Differs for each lock and each interpreter, such as "python3.11-0123456789abcdef".
std::string runtime_name(const Settings& settings);

// The runtime's folder on the host, or kUnavailable with the command that installs it.
Result<std::string> find_runtime(const Settings& settings);

// Builds the runtime unless find_runtime() has it. Progress and causes go to standard error.
Result<std::string> install_runtime(const Settings& settings);

}  // namespace sandgate::executor

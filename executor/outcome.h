// What running code leads to, apart from its output and its files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/json.h"

namespace sandgate::executor {

// How a run ended. From kTimeout on, each names the limit that it hit.
enum class RunStatus : std::uint8_t {
  kOk,
  kError,
  kCancelled,
  kTimeout,
  kCpu,
  kMemory,
  kProcesses,
  kDisk,
  kInodes,
  kOutput,
};

// The word that replies use, such as "ok" or "timeout".
std::string_view name_of(RunStatus status);

// What a notebook would show. Its plain text is in the standard output too.
struct RichResult {
  Json data;             // By MIME type. Binary types are in base64.
  std::string file;      // The workspace file that holds its picture or page, if any.
  bool is_main = false;  // The value of the last expression, rather than a display() call.
};

}  // namespace sandgate::executor

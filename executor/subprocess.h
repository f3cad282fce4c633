// Starts the server's helper programs.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/result.h"

namespace sandgate::executor {

constexpr int kFirstInheritedSocket = 3;

struct Subprocess {
  std::string program;
  std::string name;  // Its argv[0].
  std::vector<int> sockets;
  std::vector<std::string> variables;  // "NAME=value"
};

// With nothing of this process but standard error and what is named.
Result<pid_t> start_subprocess(const Subprocess& wanted);

}  // namespace sandgate::executor

// `sandgate runtime install`
#include <fmt/core.h>

#include "executor/libraries/runtime.h"
#include "gateway/admin/commands.h"

namespace sandgate::cli {

Commands runtime_commands() {
  const auto install = [](const Invocation& invocation) -> Status {
    TRY(const std::string folder,
        executor::install_runtime(executor::read_settings(invocation.config)));
    fmt::print("The sandbox's libraries are in {}\n", folder);
    return {};
  };
  return {{.path = "runtime install",
           .summary = "Install the libraries that code in the sandbox can import",
           .example = "sandgate runtime install",
           .run = install}};
}

}  // namespace sandgate::cli

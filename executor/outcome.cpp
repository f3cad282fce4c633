#include "executor/outcome.h"

#include <array>

namespace sandgate::executor {

std::string_view name_of(RunStatus status) {
  constexpr std::array<std::string_view, 10> kNames = {"ok",     "error",  "cancelled", "timeout",
                                                       "cpu",    "memory", "processes", "disk",
                                                       "inodes", "output"};
  return kNames.at(static_cast<std::size_t>(status));
}

}  // namespace sandgate::executor

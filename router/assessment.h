// What a conversation asks for now: the classifier's view of the right turn, in its context.
#pragma once

#include "router/router.h"

namespace sandgate::router {

struct Assessment {
  Task task = Task::kSimple;
  double confidence = 0;
  double difficulty = 0;
  std::string_view remark;  // To follow the task in a reason, such as " (from an earlier turn)".
};

Assessment assess(const Query& query);

// Whether a client's tool of this name edits files or runs commands.
bool is_coding_tool(std::string_view name);

}  // namespace sandgate::router

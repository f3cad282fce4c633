#pragma once

#include "executor/workspace/edit.h"
#include "executor/workspace/stored_workspace.h"

namespace sandgate::workspace {

using WriterSource = std::function<Result<std::unique_ptr<Writer>>()>;

// Without a `writer`, the workspace is empty, and `create` is called once there is something to
// store.
std::unique_ptr<executor::Edit> make_edit(std::unique_ptr<Writer> writer, WriterSource create);

}  // namespace sandgate::workspace

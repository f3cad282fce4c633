// The lines of remote_files.py.
#pragma once

#include <string>
#include <string_view>

#include "executor/workspace/workspaces.h"

namespace sandgate::remote {

// A link's `size` is that of its target, which follows the line.
Result<executor::WorkspaceFile> parse_entry_line(std::string_view line);
std::string entry_line(char kind, const executor::WorkspaceFile& file, std::size_t size);
char kind_letter(executor::FileKind kind);

}  // namespace sandgate::remote

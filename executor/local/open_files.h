// inotify hears of a write through a mapping only when the file is closed and unmapped. In a
// session that can be many cells later, so such files are looked up in the sandbox's /proc.
#pragma once

#include <cstdint>
#include <set>

#include "common/fd.h"

namespace sandgate::executor {

// The inodes in the file system of `folder` that are mapped as shared, or open in the one way that
// allows such a mapping. The processes must be frozen. One that hides its descriptors is passed
// over, and so puts off the saving of its own writes.
std::set<std::uint64_t> find_files_open_for_writing(const Fd& proc, int folder);

}  // namespace sandgate::executor

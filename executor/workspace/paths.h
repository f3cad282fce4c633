// Paths inside a workspace: relative, with "/" between their parts. "" is the top folder.
#pragma once

#include <string>
#include <string_view>

#include "common/result.h"

namespace sandgate::workspace {

constexpr std::size_t kMaxPathBytes = 1024;
constexpr std::size_t kMaxNameBytes = 255;

// Refuses what could leave the workspace or could not be a file's name.
Status check_path(std::string_view path);
// Also refuses what would not survive JSON; for the paths that clients bring in.
Status check_new_path(std::string_view path);

std::string_view parent_of(std::string_view path);
std::string_view name_of(std::string_view path);
std::string join_path(std::string_view folder, std::string_view name);
// True for the folder itself too.
bool is_within(std::string_view path, std::string_view folder);
// Whether a link at `path` stays inside, whatever other such links it passes through.
bool link_stays_inside(std::string_view path, std::string_view target);
// The sandbox's /mnt/data or /workspace if the target begins with it, and otherwise nothing.
std::string_view sandbox_top_of(std::string_view target);
// The same target for a link at `path`, but relative if it began with one of those.
std::string portable_target(std::string_view path, std::string_view target);

}  // namespace sandgate::workspace

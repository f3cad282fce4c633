#include "executor/workspace/paths.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/id_time.h"
#include "common/text.h"
#include "executor/wire.h"
#include "executor/workspace/workspaces.h"

namespace sandgate::workspace {
namespace {

Failure bad_path(std::string_view path, std::string_view problem) {
  constexpr std::size_t kShownBytes = 200;
  return fail(Code::kInvalid,
              fmt::format("The path '{}' {}.", utf8_head(repair_utf8(path), kShownBytes), problem),
              "invalid_path");
}

}  // namespace

Status check_path(std::string_view path) {
  if (path.empty()) {
    return bad_path(path, "is empty");
  }
  if (path.size() > kMaxPathBytes) {
    return bad_path(path, fmt::format("is longer than {} bytes", kMaxPathBytes));
  }
  if (path.starts_with('/')) {
    return bad_path(path, "must be relative to the workspace");
  }
  if (path.contains('\0')) {
    return bad_path(path, "holds a NUL byte");
  }
  for (const std::string_view part : split(path, '/')) {
    if (part.empty() || part == "." || part == "..") {
      return bad_path(path, "has a part that is empty, '.' or '..'");
    }
    if (part.size() > kMaxNameBytes) {
      return bad_path(path, fmt::format("has a part longer than {} bytes", kMaxNameBytes));
    }
  }
  return {};
}

Status check_new_path(std::string_view path) {
  TRY_OK(check_path(path));
  return is_valid_utf8(path) ? Status() : bad_path(path, "is not valid UTF-8");
}

std::string_view parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view name_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? path : path.substr(slash + 1);
}

std::string join_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty()) {
    path += '/';
  }
  path += name;
  return path;
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

bool link_stays_inside(std::string_view path, std::string_view target) {
  if (target.empty() || target.starts_with('/')) {
    return false;
  }
  // A name may itself be a link, so only a ".." in front of all names can be counted.
  auto depth = std::count(path.begin(), path.end(), '/');
  for (const std::string_view part : split(target, '/')) {
    if (part == "..") {
      if (--depth < 0) {
        return false;
      }
    } else if (!part.empty() && part != ".") {
      depth = 0;
    }
  }
  return true;
}

std::string_view sandbox_top_of(std::string_view target) {
  const auto* top = std::ranges::find_if(executor::kWorkspacePaths,
                                         [&](const char* path) { return is_within(target, path); });
  return top == executor::kWorkspacePaths.end() ? "" : *top;
}

std::string portable_target(std::string_view path, std::string_view target) {
  const std::string_view top = sandbox_top_of(target);
  if (top.empty()) {
    return std::string(target);
  }
  std::string relative;
  for (auto depth = std::count(path.begin(), path.end(), '/'); depth > 0; --depth) {
    relative = join_path(relative, "..");
  }
  for (const std::string_view part : split(target.substr(top.size()), '/')) {
    if (!part.empty()) {
      relative = join_path(relative, part);
    }
  }
  return relative.empty() ? "." : relative;
}

}  // namespace sandgate::workspace

namespace sandgate::executor {

Status check_workspace_name(std::string_view name) {
  constexpr std::size_t kMaxBytes = 128;
  const auto is_forbidden = [](unsigned char c) { return c < ' ' || c == '\x7f' || c == '/'; };
  if (name.empty() || name.size() > kMaxBytes || name == "." || name == ".." ||
      !is_valid_utf8(name) || std::any_of(name.begin(), name.end(), is_forbidden)) {
    return invalid_field("workspace",
                         "must be 1 to 128 bytes of UTF-8 without a slash or a control character, "
                         "and not '.' or '..'");
  }
  return {};
}

std::string new_temporary_workspace_name() { return new_id("tmp"); }

bool is_temporary_workspace_name(std::string_view name) {
  constexpr std::string_view kPrefix = "tmp_";
  return name.starts_with(kPrefix) && name.rfind('_') + 1 == kPrefix.size() &&
         time_of_id(name).has_value();
}

}  // namespace sandgate::executor

#include "executor/libraries/runtime.h"

#include <fmt/core.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <vector>

#include "common/crypto.h"
#include "common/embedded.h"
#include "common/text.h"
#include "executor/wire.h"

namespace sandgate {
EmbeddedFiles runtime_recipe();
}

namespace sandgate::executor {
namespace {

constexpr const char* kSystemRuntimes = "/opt/sandgate-runtime";
constexpr const char* kRuntimesInHome = "/.local/share/sandgate-runtime";
constexpr std::size_t kRuntimeHashBytes = 8;

std::string recipe_file(std::string_view name) {
  return std::string(find_embedded(runtime_recipe(), name)->content);
}

// Not $HOME, which often differs between the shell that installs and the service that runs.
std::string home_of_user() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16'384> texts{};
  getpwuid_r(geteuid(), &entry, texts.data(), texts.size(), &found);
  return found != nullptr ? entry.pw_dir : "";
}

// Where runtimes are looked for. A new one goes into the last.
std::vector<std::string> runtime_places(const Settings& settings) {
  if (!settings.runtime_folder.empty()) {
    return {settings.runtime_folder};
  }
  const std::string home = geteuid() == 0 ? "" : home_of_user();
  if (home.empty()) {
    return {kSystemRuntimes};
  }
  return {kSystemRuntimes, home + kRuntimesInHome};
}

}  // namespace

std::string runtime_name(const Settings& settings) {
  static const std::string recipe =
      blake2b(recipe_file("requirements.lock") + recipe_file("build_runtime.py"));
  // The real path names the version, so an upgraded system finds no stale runtime.
  const std::string python = real_path(settings.python);
  return fmt::format("{}-{}", python.substr(python.rfind('/') + 1),
                     to_hex(blake2b(recipe + python).substr(0, kRuntimeHashBytes)));
}

Result<std::string> find_runtime(const Settings& settings) {
  TRY_OK(checked(access(settings.python.c_str(), X_OK), "finding " + settings.python));
  for (const std::string& place : runtime_places(settings)) {
    if (std::string folder = place + "/" + runtime_name(settings); path_exists(folder)) {
      return folder;
    }
  }
  return fail(Code::kUnavailable,
              "its libraries are not installed; run `sandgate runtime install` on the server",
              std::string(kRuntimeMissing));
}

Result<std::string> install_runtime(const Settings& settings) {
  Result<std::string> found = find_runtime(settings);
  if (found || found.error().reason != kRuntimeMissing) {
    return found;
  }
  const std::vector<std::string> command = {
      real_path(settings.python),
      "-I",
      "-c",
      recipe_file("build_runtime.py"),
      runtime_places(settings).back() + "/" + runtime_name(settings),
      recipe_file("requirements.lock")};
  pid_t installer = 0;
  // With the operator's environment, so that pip finds their registry, proxy and certificates.
  errno = posix_spawn(&installer, command.front().c_str(), nullptr, nullptr,
                      pointers_to(command).data(), environ);
  TRY_OK(checked(errno == 0 ? 0 : -1, "starting " + command.front()));
  int status = 0;
  TRY_OK(checked(TEMP_FAILURE_RETRY(waitpid(installer, &status, 0)), "waitpid"));
  if (status != 0) {
    return fail(Code::kUnavailable, "the runtime could not be installed; nothing was changed");
  }
  return find_runtime(settings);
}

}  // namespace sandgate::executor

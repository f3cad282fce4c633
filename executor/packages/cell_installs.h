// What pip, npm and pip-audit in a running cell ask of the installer. The other end is
// runtime/python/sandgate_runner/installs/. Requests are as little trusted as the code.
//
// A request is one line: {action, packages, project}. `packages` is written as in an execution.
//   add         changes the workspace's packages
//   wheels      puts the wheels of these and of their dependencies at /packages/delivery
//   project     puts there the node_modules for the manifests and the lock in `project`
//   advisories  asks the registry what is known against these versions
// The reply is one line too: {ok, message, pins, answer}.
#pragma once

#include <functional>
#include <string>

#include "executor/packages/installer.h"

namespace sandgate::executor {

// A large project's lock file takes a few megabytes.
constexpr std::size_t kMaxInstallRequestBytes = 8 * kMiB;

struct CellInstall {
  Installed installed;            // To be mounted before the reply is sent.
  bool has_all_packages = false;  // Then no other folder is to stay mounted.
  std::string reply;

  Status mount_in(ClaimedSandbox& sandbox) const;
};

Result<std::string> read_install_request(const Fd& client);
void send_install_reply(const Fd& client, const std::string& reply);

// A failure is a reply too, and leaves `lock` as it was.
CellInstall serve_install(Installer& installer, const std::string& request, PackageLock& lock,
                          const std::string& account_id, const std::function<bool()>& should_stop);

// The reply to a request that was not served.
std::string refused_install(const std::string& message);

}  // namespace sandgate::executor

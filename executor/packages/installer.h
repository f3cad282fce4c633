// Installs packages in a sandbox of its own, which has no secrets and no user's files.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "executor/local/job.h"
#include "executor/local/pool.h"
#include "executor/local/queue.h"
#include "executor/packages/cache.h"
#include "executor/packages/lock.h"

namespace sandgate::executor {

// The reason of an error whose message is what pip or npm said.
constexpr std::string_view kInstallationFailed = "installation_failed";
// A part of such a message.
constexpr std::string_view kCodeDidNotRun = ", so the code did not run";

// One run of runtime/tools/install.py.
struct Errand {
  PackageSet set;  // What it is asked for, as `asked`.
  std::string action;
  std::string input;
  bool delivers_files = false;
};

struct Installed {
  std::vector<CachedFolder> folders;
  std::vector<PackageCache::Lease> leases;
  std::vector<std::string> notes;  // On versions that have changed.
};

// Thread-safe.
class Installer {
 public:
  Installer(const Settings& settings, Pool& pool);

  // Finds or installs every set of `lock`, and pins those that have changed. An installation waits
  // for a slot of its own kind, so that a slow registry keeps no code from running.
  Result<Installed> provide(PackageLock& lock, const std::string& account_id,
                            const std::function<bool()>& should_stop);
  // Returns the tool's answer. The files that it delivers are added to `delivered`.
  Result<Json> run_errand(const Errand& errand, Installed& delivered, const std::string& account_id,
                          const std::function<bool()>& should_stop);

 private:
  struct Finished {
    std::unique_ptr<MountedVolume> volume;
    Json answer;
  };

  Result<Finished> run_installer(const Errand& errand, const std::vector<std::string>& specs,
                                 const std::string& account_id,
                                 const std::function<bool()>& should_stop);
  PackageCache::Lease find(PackageSet& set);
  Result<PackageCache::Lease> install(PackageSet& set, const std::string& account_id,
                                      const std::function<bool()>& should_stop);
  Result<EgressPolicy> registry_policy(const PackageSet& set, const MountedVolume& volume,
                                       const std::function<bool()>& should_stop);
  [[nodiscard]] Job make_job(const PackageSet& set, const std::string& action) const;
  [[nodiscard]] const std::string& registry_of(const PackageSet& set) const;
  [[nodiscard]] std::string request_key(const PackageSet& set) const;
  [[nodiscard]] std::string folder_name(const PackageSet& set) const;

  const Settings& settings_;
  Pool& pool_;
  PackageCache cache_;
  FairQueue queue_;
};

}  // namespace sandgate::executor

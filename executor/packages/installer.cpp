#include "executor/packages/installer.h"

#include <fmt/core.h>

#include <utility>

#include "common/crypto.h"
#include "common/text.h"
#include "common/url.h"
#include "executor/libraries/runtime.h"

namespace sandgate::executor {
namespace {

constexpr std::int64_t kMaxInodes = 200'000;
constexpr std::size_t kNameBytes = 16;

std::string short_hash(const std::string& text) {
  return to_hex(blake2b(text).substr(0, kNameBytes));
}

// Whoever is ahead in the queue may take the whole time of an installation.
QueueSettings queue_for_installations(const Settings& settings) {
  QueueSettings queue = settings.queue;
  queue.max_wait += settings.packages.timeout;
  return queue;
}

std::string explain_lost_set(const PackageSet& set) {
  Json removals = Json::array();
  for (const std::string& spec : set.asked) {
    removals.push(fmt::format("remove:{}:{}", set.ecosystem == Ecosystem::kPython ? "pip" : "npm",
                              identity_of(set.ecosystem, spec)));
  }
  return fmt::format(
      "the workspace's packages ({}) could not be installed again{}. Try "
      "again, or drop them by giving {} as `packages`. Name a package after that in the same list "
      "to get its newest version.",
      join(set.pins.empty() ? set.asked : set.pins, ", "), kCodeDidNotRun, removals.dump());
}

Failure installation_failed(const PackageSet& set, const std::string& details) {
  const std::string outcome =
      set.is_pinned
          ? explain_lost_set(set)
          : fmt::format("{} could not be installed{}.{}",
                        set.asked.empty() ? "the project's packages" : join(set.asked, ", "),
                        kCodeDidNotRun,
                        set.ecosystem == Ecosystem::kPython ? " Only wheels are accepted." : "");
  return fail(Code::kInvalid, fmt::format("{}sandgate: {}\n", details, outcome),
              std::string(kInstallationFailed));
}

// Such as "a==1.0 to a==2.0".
std::vector<std::string> changed_versions(const std::vector<std::string>& before,
                                          const PackageSet& set) {
  std::vector<std::string> changes;
  for (const std::string& old : before) {
    for (const std::string& pin : set.pins) {
      if (pin != old && identity_of(set.ecosystem, pin) == identity_of(set.ecosystem, old)) {
        changes.push_back(fmt::format("{} to {}", old, pin));
      }
    }
  }
  return changes;
}

// What install.py prints.
Result<Json> answer_of(const PackageSet& set, const Result<ToolResult>& tool) {
  if (!tool) {
    return Failure(tool.error());
  }
  if (tool->run.status == RunStatus::kCancelled) {
    return fail(Code::kCancelled, "the execution was cancelled");
  }
  if (tool->run.status != RunStatus::kOk) {
    return installation_failed(set, tool->errors);
  }
  return Json::parse(tool->output);
}

Status take_pins(PackageSet& set, const Json& answer) {
  std::vector<std::string> pins;
  for (const Json& pin : answer["pins"].items()) {
    if (!is_package_spec(set.ecosystem, pin.as_string())) {
      return installation_failed(set, "A package has a malformed name or version.\n");
    }
    pins.push_back(pin.as_string());
  }
  set.pins = std::move(pins);
  set.npm_lock = answer["npm_lock"].as_string();
  set.warning = answer["warning"].as_string();
  return {};
}

}  // namespace

Installer::Installer(const Settings& settings, Pool& pool)
    : settings_(settings),
      pool_(pool),
      cache_(settings.cache_folder, settings.packages.cache_bytes, *settings.disk),
      queue_(queue_for_installations(settings)) {}

Result<Installed> Installer::provide(PackageLock& lock, const std::string& account_id,
                                     const std::function<bool()>& should_stop) {
  const bool may_install = settings_.packages.enabled;
  Installed installed;
  for (PackageSet& set : lock.sets) {
    if (set.asked.empty() || (!may_install && set.is_pinned && set.pins.empty())) {
      continue;
    }
    if (!may_install && !set.is_pinned) {
      return invalid_field("packages", "cannot be used: sandbox.packages.enabled is false");
    }
    const std::vector<std::string> earlier_pins = set.pins;
    PackageCache::Lease lease = find(set);
    if (!lease && !may_install) {
      return installation_failed(set, "Installing is turned off (sandbox.packages.enabled).\n");
    }
    if (!lease) {
      TRY(lease, install(set, account_id, should_stop));
    }
    set.is_pinned = true;
    if (const auto changes = changed_versions(earlier_pins, set); !changes.empty()) {
      installed.notes.push_back("the workspace's packages went from " + join(changes, ", "));
    }
    if (!set.warning.empty()) {
      installed.notes.push_back(std::exchange(set.warning, ""));
    }
    installed.leases.push_back(std::move(lease));
    installed.folders.push_back(
        {folder_name(set), fmt::format("/packages/{}", set.ecosystem_name())});
  }
  return installed;
}

PackageCache::Lease Installer::find(PackageSet& set) {
  if (!set.is_pinned) {
    const Result<Json> answer = Json::parse(cache_.recall(request_key(set)).value_or(""));
    if (!answer || !answer->has("pins") || !take_pins(set, *answer)) {
      return nullptr;
    }
  }
  return cache_.use(folder_name(set));
}

Result<PackageCache::Lease> Installer::install(PackageSet& set, const std::string& account_id,
                                               const std::function<bool()>& should_stop) {
  TRY(const auto slot, queue_.enter(account_id, should_stop));
  // Another request may have installed the same set while this one waited.
  if (PackageCache::Lease lease = find(set)) {
    return lease;
  }
  const bool is_python = set.ecosystem == Ecosystem::kPython;
  Errand errand{.set = set, .action = set.is_pinned ? "restore" : "install"};
  if (set.is_pinned) {
    errand.input = is_python ? join(set.asked, " ") : set.npm_lock;
  }
  TRY(const Finished finished,
      run_installer(errand, set.is_pinned ? set.pins : set.asked, account_id, should_stop));
  // Pins that were made for an earlier runtime can need more beside them, such as its NumPy.
  if (!set.is_pinned || is_python) {
    TRY_OK(take_pins(set, finished.answer));
  } else if (set.npm_lock.empty()) {
    set.npm_lock = finished.answer["npm_lock"].as_string();
  }
  if (!set.is_pinned) {
    cache_.remember(request_key(set), finished.answer.dump());
  }
  return cache_.store(folder_name(set), finished.volume->descriptor(), "tree");
}

Result<Json> Installer::run_errand(const Errand& errand, Installed& delivered,
                                   const std::string& account_id,
                                   const std::function<bool()>& should_stop) {
  if (!settings_.packages.enabled) {
    return fail(Code::kForbidden, "installing is turned off (sandbox.packages.enabled)");
  }
  TRY(const auto slot, queue_.enter(account_id, should_stop));
  TRY(Finished finished, run_installer(errand, errand.set.asked, account_id, should_stop));
  if (errand.delivers_files) {
    // All that went in is part of the name, so these files reach only those who ask the same.
    const std::string name = short_hash(
        join({request_key(errand.set), errand.action, errand.input, finished.answer.dump()}, "\n"));
    PackageCache::Lease lease = cache_.use(name);
    if (!lease) {
      TRY(lease, cache_.store(name, finished.volume->descriptor(), "tree"));
    }
    delivered.leases.push_back(std::move(lease));
    delivered.folders.push_back({name, "/packages/delivery"});
  }
  return std::move(finished.answer);
}

Result<Installer::Finished> Installer::run_installer(const Errand& errand,
                                                     const std::vector<std::string>& specs,
                                                     const std::string& account_id,
                                                     const std::function<bool()>& should_stop) {
  TRY(std::shared_ptr<Connection> connection, pool_.connection());
  TRY(auto volume,
      MountedVolume::create(std::move(connection), settings_.packages.max_bytes, kMaxInodes));
  Job job = make_job(errand.set, errand.action);
  job.account_id = account_id;
  job.request.set("code", errand.input);
  for (const std::string& spec : specs) {
    job.request.slot("command").push(spec);
  }
  TRY(job.egress, registry_policy(errand.set, *volume, should_stop));
  TRY(Json answer, answer_of(errand.set, run_tool(*volume, job, should_stop)));
  return Finished{.volume = std::move(volume), .answer = std::move(answer)};
}

Result<EgressPolicy> Installer::registry_policy(const PackageSet& set, const MountedVolume& volume,
                                                const std::function<bool()>& should_stop) {
  Json urls = Json::array();
  if (registry_of(set).empty()) {
    TRY(urls, answer_of(set, run_tool(volume, make_job(set, "registries"), should_stop)));
  } else {
    urls.push(registry_of(set));
  }
  EgressPolicy policy{.trusts_names = true, .setting = "sandbox.packages.extra_hosts"};
  for (const Json& url : urls.items()) {
    const Result<Url> parsed = parse_url(url.as_string());
    if (!parsed) {
      return installation_failed(set, "The registry must have an http or https URL.\n");
    }
    policy.rules.push_back({.destination = parsed->destination});
  }
  for (const std::string& host : settings_.packages.extra_hosts) {
    TRY(policy.rules.emplace_back(), parse_host_rule(host));
  }
  return policy;
}

Job Installer::make_job(const PackageSet& set, const std::string& action) const {
  // A registry on the host's loopback, too, is reached through the proxy.
  Json variables = Json::object({{"REGISTRY", registry_of(set)},
                                 {"SANDGATE_PLAIN_TOOLS", "1"},
                                 {"PYTHONDONTWRITEBYTECODE", ""},
                                 {"no_proxy", ""},
                                 {"NO_PROXY", ""}});
  Job job{.request =
              Json::object({{"environment", std::move(variables)},
                            {"command", Json::array({kRuntimePython, "/sandgate/tools/install.py",
                                                     set.ecosystem_name(), action})}})};
  job.limits.wall = job.limits.cpu = settings_.packages.timeout;
  job.limits.memory_bytes += settings_.packages.max_bytes;  // Its files count as memory.
  return job;
}

const std::string& Installer::registry_of(const PackageSet& set) const {
  return set.ecosystem == Ecosystem::kPython ? settings_.packages.pypi_url
                                             : settings_.packages.npm_url;
}

// A set is resolved against one runtime, so an upgraded system finds no stale one.
std::string Installer::request_key(const PackageSet& set) const {
  const std::string runtime =
      set.ecosystem == Ecosystem::kPython ? runtime_name(settings_) : real_path(settings_.node);
  // Code can see its folder's name, and could test guesses of a password that had gone into it.
  // What was installed with a credential is still kept apart from what anyone can get.
  std::string registry = without_credentials(registry_of(set));
  registry += registry == registry_of(set) ? "" : " with a credential";
  return short_hash(join({set.ecosystem_name(), runtime, registry, join(set.asked, " ")}, "\n"));
}

// What was asked is part of the name, so a package that lies about itself reaches only those who
// asked for it.
std::string Installer::folder_name(const PackageSet& set) const {
  return short_hash(request_key(set) + join(set.pins, " ") + set.npm_lock);
}

}  // namespace sandgate::executor

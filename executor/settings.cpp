#include "executor/settings.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "common/fd.h"
#include "common/text.h"
#include "common/url.h"
#include "executor/egress/policy.h"
#include "executor/wire.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kMaxToolConfigBytes = 256 * kKiB;
constexpr std::int64_t kUsualMaxMemoryBytes = 8192 * kMiB;
constexpr std::int64_t kCpuPerWallTime = 4;
constexpr std::int64_t kMinMemoryBytes = 64 * kMiB;

// The first of `variables` that is set, or else the first "key = value" line in `files`.
std::string tool_setting(std::initializer_list<const char*> variables,
                         std::initializer_list<std::string> files, std::string_view key) {
  for (const char* variable : variables) {
    if (std::string value = environment(variable); !value.empty()) {
      return value;
    }
  }
  for (const std::string& file : files) {
    const std::string text = read_file(file, kMaxToolConfigBytes).value_or("");
    for (const std::string_view line : split(text, '\n')) {
      const std::size_t separator = line.find_first_of("=:");
      if (separator != std::string_view::npos && trim(line.substr(0, separator)) == key) {
        return std::string(trim(line.substr(separator + 1)));
      }
    }
  }
  return {};
}

// "/opt/node" for "/opt/node/bin/node".
std::string prefix_of(const std::string& program) {
  const std::string folder = program.substr(0, program.rfind('/'));
  return folder.substr(0, folder.rfind('/'));
}

std::string pip_settings_beside(const std::string& python) {
  return prefix_of(python) + "/pip.conf";
}

std::string npm_settings_beside(const std::string& node) {
  return prefix_of(real_path(node)) + "/etc/npmrc";
}

std::string host_pypi_url() {
  const std::string home = environment("HOME");
  return tool_setting({"PIP_INDEX_URL"},
                      {environment("PIP_CONFIG_FILE"), home + "/.config/pip/pip.conf",
                       home + "/.pip/pip.conf", "/etc/pip.conf", "/etc/xdg/pip/pip.conf"},
                      "index-url");
}

std::string host_npm_url(const std::string& node) {
  return tool_setting({"npm_config_registry", "NPM_CONFIG_REGISTRY"},
                      {environment("HOME") + "/.npmrc", npm_settings_beside(node), "/etc/npmrc"},
                      "registry");
}

// A token is long and random, so unlike most names it has a digit or letters of both cases.
bool could_be_token(std::string_view segment) {
  constexpr std::size_t kMinTokenLength = 16;
  const auto is_token_character = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  if (segment.size() < kMinTokenLength || !std::ranges::all_of(segment, is_token_character)) {
    return false;
  }
  const auto has = [segment](char first, char last) {
    return std::ranges::any_of(segment, [=](char c) { return c >= first && c <= last; });
  };
  return has('0', '9') || (has('a', 'z') && has('A', 'Z'));
}

// Some registries take their token as a segment of the path, as in "https://host/TOKEN/simple".
std::string without_path_tokens(const std::string& url) {
  const std::optional<UrlParts> parts = split_url(url);
  if (!parts) {
    return url;
  }
  std::vector<std::string> kept;
  for (const std::string_view segment : split(parts->path_and_query, '/')) {
    if (!could_be_token(segment)) {
      kept.emplace_back(segment);
    }
  }
  return url.substr(0, url.size() - parts->path_and_query.size()) + join(kept, "/");
}

std::string read_registry(const ConfigSection& section, const char* key, std::string fallback) {
  std::string url = section.text(key, std::move(fallback));
  if (section.has(key) && !url.empty() && !parse_url(url)) {
    section.reject(key, "must be an http or https URL");
  }
  return url;
}

Millis positive_seconds(const ConfigSection& section, const char* key, Millis fallback) {
  const Millis value = section.seconds(key, fallback);
  if (value <= 0) {
    section.reject(key, "must be positive");
  }
  return value;
}

// A tmpfs takes a size of 0 for "no limit".
std::int64_t positive_megabytes(const ConfigSection& section, const char* key,
                                std::int64_t fallback) {
  const std::int64_t value = section.megabytes(key, fallback);
  if (value <= 0) {
    section.reject(key, "must be positive");
  }
  return value;
}

PackageSettings read_packages(const ConfigSection& section, const std::string& node) {
  PackageSettings packages;
  packages.enabled = section.flag("enabled", packages.enabled);
  // The host's credentials are the operator's own, and would open private packages to every user.
  const auto read_url = [&](const char* key, const std::string& hosts_url) {
    std::string inherited = without_path_tokens(without_credentials(hosts_url));
    packages.left_out_a_credential |= !section.has(key) && inherited != hosts_url;
    return read_registry(section, key, std::move(inherited));
  };
  packages.pypi_url = read_url("pypi_url", host_pypi_url());
  packages.npm_url = read_url("npm_url", host_npm_url(node));
  packages.extra_hosts = section.texts("extra_hosts");
  for (const std::string& host : packages.extra_hosts) {
    if (const auto rule = parse_host_rule(host); !rule) {
      section.reject("extra_hosts", rule.error().message);
    }
  }
  packages.timeout = positive_seconds(section, "timeout_s", packages.timeout);
  packages.max_bytes = positive_megabytes(section, "max_mb", packages.max_bytes);
  packages.cache_bytes = positive_megabytes(section, "cache_mb", packages.cache_bytes);
  return packages;
}

Limits read_limits(const ConfigSection& section) {
  Limits limits;
  limits.wall = positive_seconds(section, "timeout_s", limits.wall);
  limits.cpu = positive_seconds(section, "cpu_s", limits.cpu);
  limits.session_cpu = positive_seconds(section.section("sessions"), "cpu_s", limits.session_cpu);
  limits.memory_bytes = section.megabytes("memory_mb", limits.memory_bytes);
  if (limits.memory_bytes < kMinMemoryBytes) {
    section.reject("memory_mb", "must be at least 64");
  }
  limits.processes = section.integer("processes", limits.processes, 16, 16'384);
  limits.tmp_bytes = positive_megabytes(section, "tmp_mb", limits.tmp_bytes);
  limits.tmp_inodes = section.integer("tmp_inodes", limits.tmp_inodes, 64, 10'000'000);
  limits.output_bytes = positive_megabytes(section, "output_mb", limits.output_bytes);
  return limits;
}

std::int64_t machine_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

IdleSettings read_idle(const ConfigSection& section) {
  // A session has some 17 descriptors open, and idle ones get about a quarter of what there is.
  constexpr rlim_t kDescriptorsPerSession = 64;
  constexpr rlim_t kUsualCount = 512;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  const rlim_t count = std::min(kUsualCount, descriptors.rlim_max / kDescriptorsPerSession);
  IdleSettings idle;
  idle.lifetime = positive_seconds(section, "idle_s", idle.lifetime);
  idle.max_bytes = section.megabytes("idle_memory_mb", machine_memory_bytes() / 3 / kMiB * kMiB);
  idle.max_count = section.integer("max_idle", static_cast<std::int64_t>(count), 0, 100'000);
  return idle;
}

QueueSettings read_queue(const ConfigSection& section, Backend backend) {
  constexpr std::int64_t kRemoteSlots = 64;
  QueueSettings queue;
  const std::int64_t slots = std::clamp<std::int64_t>(sysconf(_SC_NPROCESSORS_ONLN), 4, 16);
  queue.slots = section.integer("slots", backend == Backend::kE2b ? kRemoteSlots : slots, 1, 1024);
  // A quarter stays free for other accounts.
  const std::int64_t share = std::max<std::int64_t>(queue.slots * 3 / 4, 1);
  queue.slots_per_account = section.integer("slots_per_account", share, 1, 1024);
  queue.length = section.integer("queue_length", queue.length, 0, 100'000);
  const std::int64_t quarter = std::max<std::int64_t>(queue.length / 4, 1);
  queue.length_per_account = section.integer("queue_length_per_account", quarter, 0, 100'000);
  queue.max_wait = section.seconds("queue_wait_s", queue.max_wait);
  return queue;
}

std::string read_program(const ConfigSection& section, const char* key, std::string fallback) {
  std::string path = section.text(key, std::move(fallback));
  if (!path.starts_with('/')) {
    section.reject(key, "must be an absolute path");
  }
  return path;
}

Backend read_backend(const ConfigSection& section) {
  const std::string name = section.text("backend", "local");
  if (name != "local" && name != "gvisor" && name != "e2b") {
    section.reject("backend", "must be local, gvisor or e2b");
  }
  return name == "gvisor" ? Backend::kGvisor : (name == "e2b" ? Backend::kE2b : Backend::kLocal);
}

MachineSettings read_machines(const ConfigSection& section) {
  MachineSettings machines;
  machines.max_running = section.integer("max_running", machines.max_running, 0, 100'000);
  const std::int64_t half = (machines.max_running + 1) / 2;
  machines.max_running_per_account = section.integer("max_running_per_account", half, 0, 100'000);
  machines.max_timeout = positive_seconds(section, "max_timeout_s", machines.max_timeout);
  return machines;
}

// The three variables are those of E2B's SDKs.
RemoteSettings read_remote(const ConfigSection& section) {
  RemoteSettings remote{.sandbox_url = environment("E2B_SANDBOX_URL"),
                        .api_key = environment("E2B_API_KEY")};
  if (std::string url = environment("E2B_API_URL"); !url.empty()) {
    remote.api_url = std::move(url);
  }
  remote.template_id = section.text("template", remote.template_id);
  remote.registry_hosts = section.texts("registry_hosts");
  if (const auto rules = parse_host_rules(remote.registry_hosts); !rules) {
    section.reject("registry_hosts", rules.error().message);
  }
  remote.lease = kSecond * section.integer("lease_s", remote.lease / kSecond, 3, 3600);
  remote.pause_after = positive_seconds(section, "pause_after_s", remote.pause_after);
  return remote;
}

bool is_bindable(const std::string& path) {
  if (!path.starts_with('/') || path.ends_with('/') || path.contains("/..") ||
      path.contains("//")) {
    return false;
  }
  const std::string_view top = split(path, '/')[1];
  const std::vector<std::string_view> taken = {
      ".", "tmp", "dev", "proc", "sys", "etc", "workspace", "packages", "sandgate", "runtime"};
  return std::find(taken.begin(), taken.end(), top) == taken.end();
}

}  // namespace

Settings read_settings(const Config& config) {
  const ConfigSection section = config.section("sandbox");
  Settings settings;
  settings.enabled = section.flag("enabled", settings.enabled);
  settings.backend = read_backend(section);
  settings.runsc = read_program(section, "runsc", settings.runsc);
  settings.machines = read_machines(config.section("e2b"));
  settings.remote = read_remote(section.section("e2b"));
  settings.use_cgroups = section.flag("cgroups", settings.use_cgroups);
  settings.uid = section.integer("uid", settings.uid, 1, 2'000'000'000);
  settings.python = read_program(section, "python", settings.python);
  if (section.has("runtime_folder")) {
    settings.runtime_folder = read_program(section, "runtime_folder", "");
  }
  settings.node = read_program(section, "node", settings.node);
  settings.runtime_paths = section.texts("runtime_paths");
  for (const std::string& path : settings.runtime_paths) {
    if (!is_bindable(path)) {
      section.reject("runtime_paths",
                     "must be absolute folders outside /tmp, /etc, /dev, /proc and /sys, with no "
                     "closing slash");
    }
  }
  settings.pool_size = section.integer("pool_size", settings.pool_size, 0, 64);
  settings.limits = read_limits(section);
  settings.max_timeout = positive_seconds(section, "max_timeout_s",
                                          std::max(settings.max_timeout, settings.limits.wall));
  settings.limits.wall = std::min(settings.limits.wall, settings.max_timeout);
  settings.is_cpu_fixed = section.seconds("cpu_s", 0) > 0;
  const std::int64_t usual_most = std::min(kUsualMaxMemoryBytes, machine_memory_bytes() / 2);
  settings.max_memory_bytes = std::max(section.megabytes("max_memory_mb", usual_most / kMiB * kMiB),
                                       settings.limits.memory_bytes);
  settings.idle = read_idle(section.section("sessions"));
  settings.kept_output_bytes =
      kKiB * section.integer("kept_output_kb", settings.kept_output_bytes / kKiB, 1, 65'536);
  settings.queue = read_queue(section, settings.backend);
  settings.packages = read_packages(section.section("packages"), settings.node);
  return settings;
}

Limits limits_for(const Settings& settings, Millis timeout, std::int64_t memory_bytes) {
  Limits limits = settings.limits;
  if (timeout > 0) {
    limits.wall = std::min(timeout, settings.max_timeout);
  }
  if (!settings.is_cpu_fixed) {
    limits.cpu = std::max(limits.cpu, kCpuPerWallTime * limits.wall);
  }
  limits.memory_bytes = std::clamp(memory_bytes, limits.memory_bytes, settings.max_memory_bytes);
  return limits;
}

std::vector<std::string> tool_settings_files(const Settings& settings) {
  return {pip_settings_beside(settings.python), npm_settings_beside(settings.node)};
}

}  // namespace sandgate::executor

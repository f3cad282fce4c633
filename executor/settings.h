// The [sandbox] section of the config.
#pragma once

#include <string>
#include <vector>

#include "common/config.h"

namespace sandgate {
class DiskSpace;
}

namespace sandgate::executor {

// Time and output are counted for each cell, and the rest for all that is in its sandbox.
struct Limits {
  Millis wall = 30 * kSecond;
  Millis cpu = 120 * kSecond;
  Millis session_cpu = kHour;  // Of all its cells.
  std::int64_t memory_bytes = 1024 * kMiB;
  std::int64_t processes = 128;         // Threads count too.
  std::int64_t tmp_bytes = 256 * kMiB;  // For each of /tmp and /dev/shm.
  std::int64_t tmp_inodes = 20'000;
  std::int64_t output_bytes = 256 * kMiB;
};

struct QueueSettings {
  std::int64_t slots = 4;
  std::int64_t slots_per_account = 3;
  std::int64_t length = 128;
  std::int64_t length_per_account = 32;
  Millis max_wait = 60 * kSecond;
};

// Of sessions between their cells.
struct IdleSettings {
  Millis lifetime = 20 * kMinute;
  std::int64_t max_bytes = 0;  // Of all together.
  std::int64_t max_count = 0;
};

struct PackageSettings {
  bool enabled = true;
  std::string pypi_url;  // Empty for the tool's own default.
  std::string npm_url;
  bool left_out_a_credential = false;  // Of a URL that came from the host's pip or npm.
  std::vector<std::string> extra_hosts;
  Millis timeout = 180 * kSecond;
  std::int64_t max_bytes = 1024 * kMiB;
  std::int64_t cache_bytes = 4096 * kMiB;
};

enum class Backend : std::uint8_t { kLocal, kGvisor, kE2b };

// Of the sandboxes that E2B's SDKs make here.
struct MachineSettings {
  std::int64_t max_running = 200;
  std::int64_t max_running_per_account = 100;
  Millis max_timeout = kDay;
};

// Of the backend e2b.
struct RemoteSettings {
  std::string api_url = "https://api.e2b.app";
  std::string sandbox_url;  // Empty for a host name that is made for each sandbox.
  std::string api_key;
  std::string template_id = "code-interpreter-v1";
  std::vector<std::string> registry_hosts;
  Millis lease = kMinute;  // How long a sandbox outlives a server that has died.
  Millis pause_after = 10 * kSecond;
};

struct Settings {
  bool enabled = true;
  Backend backend = Backend::kLocal;
  std::string runsc = "/usr/bin/runsc";
  bool use_cgroups = true;
  std::int64_t uid = 61'234;  // Also the gid. Used only by a server that was started as root.
  std::string python = "/usr/bin/python3";
  std::string runtime_folder;  // Empty for the places in libraries/runtime.cpp.
  std::string node = "/usr/bin/node";
  std::vector<std::string> runtime_paths;
  std::int64_t pool_size = 2;
  Millis max_timeout = 600 * kSecond;
  std::int64_t max_memory_bytes = Limits().memory_bytes;
  bool is_cpu_fixed = false;  // Otherwise a cell that asks for more time gets more CPU time too.
  std::int64_t kept_output_bytes = 64 * kKiB;
  Limits limits;
  QueueSettings queue;
  IdleSettings idle;
  MachineSettings machines;
  RemoteSettings remote;
  PackageSettings packages;

  // These are not in the config.
  DiskSpace* disk = nullptr;              // Of the cache folder, and needed with it.
  std::string cache_folder;               // Without one, no packages are installed.
  std::vector<std::string> hidden_paths;  // Covered where they lie inside a visible folder.
};

Settings read_settings(const Config& config);
// For a cell that asks for this time and memory. 0 is the default; each is cut to its maximum.
Limits limits_for(const Settings& settings, Millis timeout, std::int64_t memory_bytes);
// The settings files of pip and npm that lie beside the interpreters, and may hold credentials.
std::vector<std::string> tool_settings_files(const Settings& settings);

}  // namespace sandgate::executor

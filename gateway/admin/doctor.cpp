// `sandgate doctor`: starts a real sandbox and reports each layer that is in force.
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "executor/kernel_files.h"
#include "executor/libraries/runtime.h"
#include "executor/local/local_sandboxes.h"
#include "gateway/admin/commands.h"
#include "gateway/admin/models/feed.h"
#include "gateway/admin/providers/key_findings.h"
#include "gateway/execution/remote/service.h"

namespace sandgate::cli {
namespace {

constexpr const char* kBugAdvice = "This should be impossible. Do not run code here; report it.";

std::string kernel_setting(const std::string& path) {
  return std::string(trim(executor::read_kernel_file(AT_FDCWD, path)));
}

class Report {
 public:
  // Without this layer no code should run.
  void require(bool holds, std::string_view layer, std::string_view detail, std::string_view fix) {
    faults_ += holds ? 0 : 1;
    print(holds ? "ok" : "FAULT", layer, detail, holds ? "" : fix);
  }
  void advise(bool holds, std::string_view layer, std::string_view detail, std::string_view fix) {
    print(holds ? "ok" : "missing", layer, detail, holds ? "" : fix);
  }
  [[nodiscard]] Status outcome() const {
    return faults_ == 0 ? Status() : fail(Code::kUnavailable, "code cannot be run on this machine");
  }

 private:
  static void print(std::string_view mark, std::string_view layer, std::string_view detail,
                    std::string_view fix) {
    fmt::print("{:<8}{:<14}{}\n", mark, layer, detail);
    if (!fix.empty()) {
      for (const std::string_view line : split(fix, '\n')) {
        fmt::print("{:<22}{}\n", "", line);
      }
    }
  }

  int faults_ = 0;
};

std::string fix_for_start(const std::string& cause) {
  if (cause.contains("sandgate-executor")) {
    return "Fix: keep the two programs together, or install them with `cmake --install`.";
  }
  if (cause.contains("gVisor") || cause.contains("runsc")) {
    return "Fix: apt-get install runsc, and run as root or as a systemd service with Delegate=yes.";
  }
  if (cause.contains("ptrace")) {
    return "Fix: run as a systemd service with Delegate=yes, or allow ptrace: set\n"
           "kernel.yama.ptrace_scope below 3, and start the server outside any debugger.";
  }
  if (cause.contains("Python") || cause.contains("python")) {
    return "Fix: apt-get install python3, or set sandbox.python and sandbox.runtime_paths.";
  }
  if (cause.starts_with("sharing ")) {
    return "Fix: correct sandbox.runtime_paths.";
  }
  if (kernel_setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1") {
    return "Fix: AppArmor restricts user namespaces. Put this in /etc/apparmor.d/sandgate, and "
           "run\n"
           "`sudo apparmor_parser -r /etc/apparmor.d/sandgate`:\n"
           "  abi <abi/4.0>,\n"
           "  profile sandgate-executor " +
           executor::find_executor_program().value_or("") + " flags=(unconfined) { userns, }";
  }
  if (kernel_setting("/proc/sys/user/max_user_namespaces") == "0") {
    return "Fix: sudo sysctl -w user.max_user_namespaces=15000";
  }
  if (kernel_setting("/proc/sys/kernel/unprivileged_userns_clone") == "0") {
    return "Fix: sudo sysctl -w kernel.unprivileged_userns_clone=1";
  }
  return "Fix: Sandgate needs Linux 5.14 or newer, with user namespaces allowed. In Docker, add\n"
         "--security-opt seccomp=unconfined --security-opt apparmor=unconfined\n"
         "--security-opt systempaths=unconfined. As root, sandbox.uid must be a valid uid there.";
}

void report_confinement(Report& report, const Json& found, const executor::Layers& layers) {
  const Json::Object& spaces = found["namespaces"].members();
  const bool are_own =
      !spaces.empty() && std::none_of(spaces.begin(), spaces.end(), [](const JsonMember& space) {
        return space.value.as_string() ==
               executor::read_link(AT_FDCWD, "/proc/self/ns/" + space.key);
      });
  report.require(are_own, "namespaces", "its own users, mounts, processes, network, IPC and name",
                 kBugAdvice);
  report.require(found["no_nesting"].as_bool(), "no nesting", "it can make no user namespace",
                 kBugAdvice);
  report.require(layers.host_uid != 0, "user", fmt::format("uid {} on the host", layers.host_uid),
                 kBugAdvice);
  report.require(found["no_capabilities"].as_bool() && found["no_new_privs"].as_bool(),
                 "privileges", "no capabilities, and no way to gain any", kBugAdvice);
  report.require(found["seccomp"].as_bool(), "seccomp", "an allow-list of system calls",
                 kBugAdvice);
  report.require(found["read_only"].as_bool(), "files", "a read-only root of its own", kBugAdvice);
  report.require(found["no_routes"].as_bool(), "network", "loopback and the allow-list's proxy",
                 kBugAdvice);
}

void report_gvisor(Report& report, const Json& found, const executor::Settings& settings) {
  const std::string& kernel = found["kernel"].as_string();
  report.require(!kernel.empty() && kernel != kernel_setting("/proc/sys/kernel/osrelease"),
                 "gVisor", fmt::format("code runs on the kernel of {}", settings.runsc),
                 kBugAdvice);
}

void report_machine(Report& report, const executor::Layers& layers) {
  const bool has_landlock = layers.landlock_version > 0;
  report.advise(
      has_landlock, "landlock",
      has_landlock ? fmt::format("version {}", layers.landlock_version) : "not in this kernel",
      "Fix: use Linux 5.19 or newer, with landlock in the lsm= boot parameter.");
  const bool has_cgroups = layers.cgroup_version > 0;
  report.advise(has_cgroups, "cgroups",
                has_cgroups
                    ? fmt::format("version {}: memory, processes and CPU", layers.cgroup_version)
                    : layers.why_no_cgroups,
                "A watchdog enforces the limits instead, and a few system calls are refused.\n"
                "Fix: run as a systemd service with Delegate=yes, or from a systemd login on\n"
                "cgroup v2, and leave sandbox.cgroups on.");
}

// Which plaintext the kernel could write to swap; empty if none.
std::string swappable_parts(const executor::Layers& layers) {
  if (layers.has_noswap_cgroups) {
    return "";
  }
  return layers.has_noswap_mounts
             ? "the memory of running code, but none of its files"
             : "open workspaces, /tmp, /dev/shm and the memory of running code";
}

void report_swap(Report& report, const executor::Layers& layers) {
  const bool is_on = kernel_setting("/proc/swaps").contains('\n');
  const std::string parts = swappable_parts(layers);
  const std::string detail = parts.empty() ? "cgroups keep sandboxes and their files out of swap"
                             : is_on       ? "swap is on, and can take " + parts
                                           : "swap is off; if it were on, it could take " + parts;
  report.advise(
      parts.empty() || !is_on, "no swap", detail,
      "Fix: run as the systemd service on cgroup v2, or turn swap off. Swap that is\n"
      "encrypted or is zram does no harm, nor does any in a container that may not use it.");
}

void report_runtimes(Report& report, const Json& found) {
  report.advise(true, "python", found["python"].as_string(), "");
  const std::string& node = found["node"].as_string();
  report.advise(
      !node.empty(), "node", node.empty() ? "not found" : node,
      "Fix: sudo apt-get install nodejs npm, or set sandbox.node and sandbox.runtime_paths.");
  std::vector<std::string> lacking;
  for (const Json& package : found["lacking"].items()) {
    lacking.push_back(package.as_string());
  }
  report.advise(lacking.empty(), "programs",
                lacking.empty() ? "every standard program and font" : "some are not installed",
                "Fix: sudo apt-get install --no-install-recommends " + join(lacking, " "));
}

void report_providers(Report& report, const Invocation& invocation) {
  const auto findings = upstream::try_provider_keys(invocation);
  if (!findings) {
    report.advise(false, "providers", findings.error().message, "");
    return;
  }
  for (const upstream::KeyFinding& finding : *findings) {
    report.advise(finding.works, finding.provider, finding.detail, "");
  }
}

void report_catalogue(Report& report, const Invocation& invocation) {
  const Result<std::unique_ptr<Database>> database = invocation.open_database();
  const catalogue::RefreshState state =
      database ? catalogue::CatalogueStore(**database).state().value_or(catalogue::RefreshState())
               : catalogue::RefreshState();
  const std::string age = state.refreshed_at > 0
                              ? "refreshed at " + format_time(state.refreshed_at)
                              : "built-in prices of " + router::builtin_rows().date;
  if (!catalogue::FeedSettings::read(invocation.config).refreshes && state.problem.empty()) {
    report.advise(true, "catalogue", age + "; the daily refresh is turned off", "");
    return;
  }
  report.advise(state.problem.empty(), "catalogue", age,
                "The last refresh changed nothing. " + state.problem +
                    "\nOn a closed network, set catalogue.refresh = false.");
}

void report_remote_service(Report& report, const executor::RemoteSettings& settings) {
  const auto service = remote::Service::start(settings);
  const Result<Json> listed =
      service ? (*service)->control("GET", "/v2/sandboxes?limit=1") : Failure(service.error());
  report.require(
      listed.has_value(), "sandbox",
      listed ? "the remote service takes the key" : listed.error().message,
      "Fix: set E2B_API_KEY, and for another service than E2B, E2B_API_URL and E2B_SANDBOX_URL.");
}

Status run_doctor(const Invocation& invocation) {
  const executor::Settings settings = executor::read_settings(invocation.config);
  Report report;
  report_providers(report, invocation);
  report_catalogue(report, invocation);
  report.advise(settings.enabled, "executions", settings.enabled ? "turned on" : "turned off",
                "Fix: set sandbox.enabled = true.");
  if (settings.backend == executor::Backend::kE2b) {
    report_remote_service(report, settings.remote);
    return report.outcome();
  }
  const Result<std::string> runtime = executor::find_runtime(settings);
  if (!runtime && runtime.error().reason == executor::kRuntimeMissing) {
    report.require(false, "runtime", "not installed, or installed by another version of Sandgate",
                   "Fix: sandgate runtime install");
    return report.outcome();
  }
  const auto connection = executor::Connection::start(settings);
  const Result<Json> found =
      connection ? executor::probe_sandbox(*connection, settings) : Failure(connection.error());
  if (!found) {
    report.require(false, "sandbox", found.error().message, fix_for_start(found.error().message));
    return report.outcome();
  }
  if (settings.backend == executor::Backend::kGvisor) {
    report_gvisor(report, *found, settings);
  } else {
    report_confinement(report, *found, (*connection)->layers());
  }
  report_machine(report, (*connection)->layers());
  report_swap(report, (*connection)->layers());
  report.advise(true, "runtime", runtime.value_or(""), "");
  report_runtimes(report, *found);
  return report.outcome();
}

}  // namespace

Commands doctor_commands() {
  Commands commands;
  commands.insert(commands.begin(),
                  {.path = "doctor",
                   .summary = "Start a real sandbox and report each layer in force",
                   .example = "sandgate doctor",
                   .run = run_doctor});
  return commands;
}

}  // namespace sandgate::cli

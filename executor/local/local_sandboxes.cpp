#include "executor/local/local_sandboxes.h"

#include <fmt/core.h>

#include <mutex>

#include "common/text.h"
#include "executor/libraries/description.h"
#include "executor/libraries/runtime.h"
#include "executor/local/job.h"
#include "executor/local/local_machine.h"
#include "executor/local/local_session.h"
#include "executor/local/pool.h"
#include "executor/local/queue.h"
#include "executor/packages/installer.h"

namespace sandgate::executor {
namespace {

constexpr Millis kProbeTimeout = 60 * kSecond;
constexpr Millis kProbeRetryInterval = 5 * kSecond;

// Under gVisor a start takes more than a second of CPU time.
constexpr int kStartsPatience = 3;

// All that may run may also start at once, and then take turns.
QueueSettings starts_of_machines(const Settings& settings) {
  QueueSettings queue = settings.queue;
  queue.length = queue.length_per_account = settings.machines.max_running;
  queue.max_wait *= kStartsPatience;
  return queue;
}

class LocalSandboxes final : public Sandboxes {
 public:
  LocalSandboxes(Settings settings, HostsOfAccount hosts_of)
      : settings_(std::move(settings)),
        hosts_of_(std::move(hosts_of)),
        queue_(settings_.queue),
        machine_starts_(starts_of_machines(settings_)),
        pool_(settings_),
        installer_(settings_, pool_) {}

  Status available() override {
    TRY_OK(pool_.connection());
    return {};
  }

  std::string describe_runtimes() override {
    const std::lock_guard lock(description_mutex_);
    if (description_.empty() && steady_ms() >= next_probe_) {
      const auto connection = pool_.connection();
      const Result<Json> found =
          connection ? probe_sandbox(*connection, settings_) : Failure(connection.error());
      description_ = found ? describe_runtime(*found, settings_) : "";
      next_probe_ = steady_ms() + kProbeRetryInterval;
    }
    return description_.empty() ? "python, node and bash." : description_;
  }

  [[nodiscard]] RunLimits limits() const override {
    return {.default_timeout = settings_.limits.wall,
            .max_timeout = settings_.max_timeout,
            .kept_output_bytes = static_cast<std::size_t>(settings_.kept_output_bytes),
            .default_memory_bytes = settings_.limits.memory_bytes,
            .max_memory_bytes = settings_.max_memory_bytes};
  }

  Result<std::vector<std::string>> allowed_hosts(const std::string& account_id) override {
    return hosts_of_(account_id);
  }

  Result<std::unique_ptr<Volume>> create_volume(std::int64_t max_bytes,
                                                std::int64_t max_inodes) override {
    TRY(std::shared_ptr<Connection> connection, pool_.connection());
    return MountedVolume::create(std::move(connection), max_bytes, max_inodes);
  }

  Status check_queue(const std::string& account_id) override {
    return queue_.check_room(account_id);
  }

  std::unique_ptr<Session> open(SessionSpec spec, Workspaces& workspaces) override {
    return open_local_session({settings_, hosts_of_, queue_, pool_, installer_}, std::move(spec),
                              workspaces);
  }

  Result<std::unique_ptr<Machine>> start_machine(MachineSpec spec,
                                                 Workspaces& workspaces) override {
    return start_local_machine({settings_, hosts_of_, machine_starts_, pool_, installer_},
                               std::move(spec), workspaces);
  }

 private:
  const Settings settings_;
  const HostsOfAccount hosts_of_;
  FairQueue queue_;
  FairQueue machine_starts_;
  Pool pool_;
  Installer installer_;
  std::mutex description_mutex_;
  std::string description_;  // Empty until a probe has succeeded.
  Millis next_probe_ = 0;
};

}  // namespace

std::unique_ptr<Sandboxes> start_sandboxes(Settings settings, HostsOfAccount hosts_of) {
  return std::make_unique<LocalSandboxes>(std::move(settings), std::move(hosts_of));
}

Result<Json> probe_sandbox(std::shared_ptr<Connection> connection, const Settings& settings) {
  TRY(const auto volume, MountedVolume::create(std::move(connection), 1, 1));
  Job job{.request = Json::object(
              {{"command", Json::array({kRuntimePython, "/sandgate/tools/probe.py"})}}),
          .limits = settings.limits};
  job.limits.wall = job.limits.cpu = kProbeTimeout;
  TRY(const ToolResult probe, run_tool(*volume, job, {}));
  if (probe.run.status != RunStatus::kOk) {
    return fail(Code::kUnavailable, "Python failed in the sandbox: " + probe.errors);
  }
  return Json::parse(probe.output);
}

}  // namespace sandgate::executor

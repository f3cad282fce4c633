#include "executor/local/pool.h"

#include <array>
#include <mutex>

#include "common/log.h"
#include "common/periodic.h"

namespace sandgate::executor {
namespace {

constexpr Millis kUpkeepInterval = 500;
constexpr Millis kRetryInterval = 5 * kSecond;
// Importing the data libraries takes seconds of CPU, which the server's start should not share.
constexpr Millis kWarmUpDelay = 5 * kSecond;
constexpr std::size_t kMaxRetired = 16;

using SandboxList = std::vector<std::unique_ptr<Sandbox>>;

Failure unavailable(const std::string& cause) {
  return fail(Code::kUnavailable,
              "code cannot be run, because this machine cannot make a sandbox (" + cause +
                  "). `sandgate doctor` prints the fix",
              "sandbox_unavailable");
}

}  // namespace

struct Pool::State {
  explicit State(const Settings& given) : settings(given) {}

  const Settings& settings;
  const Millis warm_up_time = steady_ms() + kWarmUpDelay;

  std::mutex start_mutex;  // Taken before `mutex`.
  Result<std::shared_ptr<Connection>> current = unavailable("it has not been started");
  Millis next_attempt = 0;

  std::mutex mutex;
  const Connection* owner = nullptr;  // Of the idle sandboxes.
  std::array<SandboxList, kRunnerCount> idle;
  std::array<bool, kRunnerCount> was_used{};
  SandboxList retired;

  std::unique_ptr<Periodic> upkeep;

  Result<std::shared_ptr<Connection>> connection() {
    const std::lock_guard lock(start_mutex);
    if (current ? !(*current)->is_alive() : steady_ms() >= next_attempt) {
      restart();
    }
    return current;
  }

  void restart() {
    if (current) {
      log::warn("executor_died");
      end_executor();
    }
    const auto started = Connection::start(settings);
    if (started) {
      const Layers& layers = (*started)->layers();
      log::info("sandbox_started", {{"cgroup_version", layers.cgroup_version},
                                    {"landlock_version", layers.landlock_version}});
      current = started;
      const std::lock_guard lock(mutex);
      owner = started->get();
      return;
    }
    if (current || next_attempt == 0) {
      log::warn("sandbox_unavailable", {{"cause", started.error().message}});
    }
    current = unavailable(started.error().message);
    next_attempt = steady_ms() + kRetryInterval;
  }

  void end_executor() {
    {
      const std::lock_guard lock(mutex);
      owner = nullptr;
      idle = {};
      retired.clear();
    }
    (*current)->shut_down();
  }

  // Under gVisor there is no zygote, and so no runner that has the data libraries imported.
  [[nodiscard]] Runner stand_in_for(Runner runner) const {
    return settings.backend == Backend::kGvisor && runner == Runner::kPythonData ? Runner::kPython
                                                                                 : runner;
  }

  bool lacks(std::size_t kind) {
    const std::lock_guard lock(mutex);
    // Many servers never make a machine.
    const auto runner = static_cast<Runner>(kind);
    const bool is_usual = runner != Runner::kMachine && runner == stand_in_for(runner);
    const bool is_wanted = was_used[kind] || (is_usual && steady_ms() >= warm_up_time);
    return is_wanted && std::ssize(idle[kind]) < settings.pool_size;
  }

  void refill(Connection& executor, std::size_t kind) {
    // Bounded, so that a kind in heavy use does not starve the others.
    for (std::int64_t count = 0; count < settings.pool_size && lacks(kind); ++count) {
      auto sandbox = executor.spawn(static_cast<Runner>(kind), settings.limits);
      const std::lock_guard lock(mutex);
      if (!sandbox || owner != &executor) {
        return;
      }
      idle[kind].push_back(std::move(*sandbox));
    }
  }

  void keep_up() {
    if (const auto executor = connection()) {
      for (std::size_t kind = 0; kind < kRunnerCount; ++kind) {
        refill(**executor, kind);
      }
    }
    SandboxList dropped;
    const std::lock_guard lock(mutex);
    dropped.swap(retired);
  }

  std::unique_ptr<Sandbox> take_idle(const Connection& executor, Runner runner) {
    const auto kind = static_cast<std::size_t>(runner);
    const std::lock_guard lock(mutex);
    was_used[kind] = true;
    if (owner != &executor || idle[kind].empty()) {
      return nullptr;
    }
    std::unique_ptr<Sandbox> oldest = std::move(idle[kind].front());
    idle[kind].erase(idle[kind].begin());
    return oldest;
  }
};

Pool::Pool(const Settings& settings) : state_(std::make_unique<State>(settings)) {
  if (settings.enabled) {
    (void)state_->connection();
    state_->upkeep =
        std::make_unique<Periodic>(kUpkeepInterval, [&state = *state_] { state.keep_up(); });
  }
}

Pool::~Pool() {
  state_->upkeep.reset();
  if (state_->current) {
    state_->end_executor();
  }
}

Result<std::shared_ptr<Connection>> Pool::connection() {
  if (!state_->settings.enabled) {
    return fail(Code::kUnavailable, "code cannot be run, because sandbox.enabled is false",
                "sandbox_unavailable");
  }
  return state_->connection();
}

Result<std::unique_ptr<Sandbox>> Pool::claim(Connection& connection, Runner runner,
                                             const RunObserver& observer) {
  runner = state_->stand_in_for(runner);
  // One that has died while it waited is passed over.
  if (std::unique_ptr<Sandbox> sandbox = state_->take_idle(connection, runner)) {
    const Status ready = sandbox->await_ready(observer);
    if (ready) {
      return sandbox;
    }
    if (ready.error().code == Code::kCancelled) {
      retire(std::move(sandbox));
      return Failure(ready.error());
    }
  }
  TRY(std::unique_ptr<Sandbox> fresh, connection.spawn(runner, state_->settings.limits));
  if (const Status ready = fresh->await_ready(observer); !ready) {
    retire(std::move(fresh));
    // A zygote that hangs would hold up every later sandbox too. Only a new executor has a new one.
    if (ready.error().reason == kStartTimedOut) {
      connection.shut_down();
    }
    return Failure(ready.error());
  }
  return fresh;
}

void Pool::refill_soon() { state_->upkeep->run_soon(); }

void Pool::retire(std::unique_ptr<Sandbox> sandbox) {
  sandbox->kill();
  const std::lock_guard lock(state_->mutex);
  if (state_->retired.size() < kMaxRetired) {
    state_->retired.push_back(std::move(sandbox));
  }
  state_->upkeep->run_soon();
}

}  // namespace sandgate::executor

#include "executor/local/local_machine.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "common/text.h"
#include "executor/local/watchdog.h"
#include "executor/packages/cell_installs.h"

namespace sandgate::executor {
namespace {

constexpr int kPatrolInterval = 500;
constexpr Millis kNoTimeLimit = 3650 * kDay;

Failure not_all_kept(const SavedChanges& saved) {
  const auto& paths = !saved.over_quota.empty()
                          ? saved.over_quota
                          : (saved.too_long.empty() ? saved.undone : saved.too_long);
  return fail(
      Code::kTooLarge,
      "The sandbox has stopped, because not all of its files could be stored. They are over "
      "the quota of a workspace or of the user, or have paths of more than 1024 bytes: " +
          repair_utf8(paths.front()));
}

class LocalMachine final : public Machine {
 public:
  LocalMachine(const SessionParts& parts, MachineSpec spec, Workspaces& workspaces)
      : parts_(parts),
        spec_(std::move(spec)),
        limits_(limits_for(parts.settings, 0, spec_.memory_bytes)),
        files_(workspaces.open_copy(spec_.workspace, spec_.account_id, true)) {
    limits_.wall = kNoTimeLimit;
    limits_.cpu = limits_.session_cpu;
    limits_.processes = INT32_MAX;  // The kernel refuses the next one, and the machine goes on.
  }
  LocalMachine(const LocalMachine&) = delete;
  LocalMachine& operator=(const LocalMachine&) = delete;

  ~LocalMachine() override {
    is_ending_ = true;
    eventfd_write(ending_.get(), 1);
    if (sandbox_) {
      sandbox_->kill();
      patrol_ = {};
      installs_ = {};
      watchdog_.reset();
      parts_.pool.retire(sandbox_->release());
    }
  }

  Status start() {
    TRY(const auto slot, parts_.queue.enter(spec_.account_id, {}));
    TRY(const std::unique_ptr<Checkout> checkout, files_->check_out({}));
    TRY(packages_, PackageLock::parse(checkout->package_lock()));
    TRY(Installed installed, parts_.installer.provide(packages_, spec_.account_id, {}));
    const auto& volume = dynamic_cast<const MountedVolume&>(checkout->volume());
    TRY(auto fresh, parts_.pool.claim(volume.connection(), Runner::kMachine, {}));
    TRY(sandbox_, ClaimedSandbox::claim(std::move(fresh), volume, installed.folders, limits_));
    parts_.pool.refill_soon();
    if (!sandbox_->can_freeze()) {
      return fail(Code::kUnavailable, "this machine forbids ptrace, by which a sandbox is paused",
                  "sandbox_unavailable");
    }
    leases_ = std::move(installed.leases);
    // A cgroup kills only the process that takes too much, and the machine goes on.
    if (sandbox_->census() != nullptr) {
      watchdog_.emplace(*sandbox_, limits_, 0);
    }
    patrol_ = std::jthread([this] { patrol(); });
    return {};
  }

  Result<Fd> open_call() override {
    TRY(FdPair link, make_socket_pair(SOCK_STREAM));
    if (!send_descriptor(sandbox_->ends().job.get(), link.second.get())) {
      return fail_retry(Code::kRateLimited, "The sandbox takes no more calls now", "sandbox_busy",
                        kSecond);
    }
    return std::move(link.first);
  }

  void allow_until(Millis deadline) override { deadline_ = deadline; }

  Status save() override {
    const std::lock_guard lock(mutex_);
    if (!files_->has_changes() && !has_new_packages_ && files_->has_volume() &&
        sandbox_->files_open_for_writing().empty()) {
      return {};
    }
    Status saved = freeze_and_save();
    if (!is_paused_) {
      go_on();
    }
    return saved;
  }

  Status pause() override {
    const std::lock_guard lock(mutex_);
    is_paused_ = true;
    proxy_.reset();
    Status saved = freeze_and_save();
    paused_bytes_ = is_alive() ? sandbox_->footprint().total_bytes : 0;
    return saved;
  }

  void resume() override {
    const std::lock_guard lock(mutex_);
    is_paused_ = false;
    go_on();
  }

  void kill() override {
    is_ending_ = true;
    sandbox_->kill();
  }

  [[nodiscard]] bool is_alive() const override {
    const Sandbox& ends = sandbox_->ends();
    return !is_ending_ && !wait_readable(ends.exit.get(), 0) &&
           !wait_readable(ends.handle.get(), 0);
  }

  [[nodiscard]] std::int64_t paused_bytes() const override { return paused_bytes_; }

 private:
  // Files that are stored no longer count as its memory, as in a session that starts on them.
  void go_on() {
    (void)sandbox_->begin_cell(limits_.memory_bytes + sandbox_->bytes_written());
    if (watchdog_) {
      watchdog_->resume();
    }
    sandbox_->thaw();
  }

  Status freeze_and_save() {
    if (watchdog_) {
      watchdog_->pause();
    }
    if (!is_alive() || !sandbox_->freeze()) {
      sandbox_->ends().kill_and_wait();
    }
    if (!files_->has_volume()) {
      return fail(Code::kUnavailable,
                  "The sandbox has stopped, because its files could not be stored");
    }
    TRY(const std::unique_ptr<Checkout> checkout, files_->check_out({}));
    // An executor that has died takes with it what was not yet stored.
    if (!sandbox_->is_on(dynamic_cast<const MountedVolume&>(checkout->volume()))) {
      return {};
    }
    const Result<SavedChanges> saved =
        checkout->save(packages_.text(), sandbox_->files_open_for_writing());
    has_new_packages_ = false;
    if (saved && saved->kept_all()) {
      return {};
    }
    kill();
    return saved ? not_all_kept(*saved) : Failure(saved.error());
  }

  // Whoever has the lock for long has frozen the sandbox, so no limit is passed meanwhile.
  void patrol() {
    const Sandbox& ends = sandbox_->ends();
    while (is_alive()) {
      std::array<pollfd, 3> watched{{{ends.proxy_listener.get(), POLLIN},
                                     {is_installing_ ? -1 : ends.install_listener.get(), POLLIN},
                                     {ending_.get(), POLLIN}}};
      poll(watched.data(), watched.size(), is_installing_ ? kPatrolInterval / 10 : kPatrolInterval);
      const std::unique_lock lock(mutex_, std::try_to_lock);
      if (!lock) {
        wait_readable(ending_.get(), 1);
        continue;
      }
      const bool is_overdue =
          steady_ms() > deadline_ || (!watchdog_ && sandbox_->usage().cpu > limits_.cpu);
      if (!is_paused_ && is_overdue) {
        kill();
      }
      if (watched[0].revents != 0) {
        accept_proxy_client();
      }
      if (watched[1].revents != 0) {
        accept_install();
      }
    }
  }

  [[nodiscard]] Result<EgressPolicy> current_policy() const {
    TRY(const std::vector<std::string> hosts, parts_.hosts_of(spec_.account_id));
    TRY(EgressPolicy policy, policy_of_account(spec_.account_id, hosts));
    TRY_OK(spec_.complete_policy(policy));
    return policy;
  }

  void accept_proxy_client() {
    Fd client(accept4(sandbox_->ends().proxy_listener.get(), nullptr, nullptr,
                      SOCK_CLOEXEC | SOCK_NONBLOCK));
    Result<EgressPolicy> policy = current_policy();
    if (!client || !policy || is_paused_) {
      return;
    }
    // Connections that an earlier policy allowed end with it.
    if (!proxy_ || to_json(*policy) != to_json(proxy_->policy())) {
      proxy_.emplace(sandbox_->egress(), std::move(*policy), spec_.account_id);
    }
    proxy_->serve(std::move(client));
  }

  // The machine runs on meanwhile, since its time is paid for and other calls may be waiting.
  void accept_install() {
    Fd client(accept4(sandbox_->ends().install_listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client) {
      return;
    }
    is_installing_ = true;
    installs_ = std::jthread([this, client = std::move(client), wanted = packages_]() mutable {
      if (const Result<std::string> request = read_install_request(client)) {
        send_install_reply(client, install(*request, wanted));
      }
      is_installing_ = false;
    });
  }

  std::string install(const std::string& request, PackageLock& wanted) {
    const CellInstall served = serve_install(parts_.installer, request, wanted, spec_.account_id,
                                             [this] { return is_ending_.load(); });
    const std::lock_guard lock(mutex_);
    if (const Status mounted = served.mount_in(*sandbox_); !mounted) {
      return refused_install(mounted.error().message);
    }
    packages_ = std::move(wanted);
    has_new_packages_ = true;
    leases_.insert(leases_.end(), served.installed.leases.begin(), served.installed.leases.end());
    return served.reply;
  }

  const SessionParts parts_;
  const MachineSpec spec_;
  Limits limits_;
  const Fd ending_{eventfd(0, EFD_CLOEXEC)};
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> is_installing_ = false;
  std::atomic<Millis> deadline_ = INT64_MAX;
  std::atomic<std::int64_t> paused_bytes_ = 0;

  std::mutex mutex_;
  std::unique_ptr<WorkingCopy> files_;
  std::unique_ptr<ClaimedSandbox> sandbox_;
  PackageLock packages_;
  bool has_new_packages_ = false;
  std::vector<PackageCache::Lease> leases_;
  bool is_paused_ = false;
  std::optional<Proxy> proxy_;
  std::optional<Watchdog> watchdog_;
  std::jthread patrol_;
  std::jthread installs_;
};

}  // namespace

Result<std::unique_ptr<Machine>> start_local_machine(const SessionParts& parts, MachineSpec spec,
                                                     Workspaces& workspaces) {
  auto machine = std::make_unique<LocalMachine>(parts, std::move(spec), workspaces);
  TRY_OK(machine->start());
  return machine;
}

}  // namespace sandgate::executor

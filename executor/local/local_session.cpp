#include "executor/local/local_session.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include "common/text.h"
#include "executor/local/supervisor.h"
#include "executor/packages/cell_installs.h"
#include "executor/serial_session.h"

namespace sandgate::executor {
namespace {

constexpr std::array<std::string_view, 5> kDataLibraries = {"numpy", "pandas", "matplotlib",
                                                            "scipy", "seaborn"};
constexpr std::array<std::string_view, 3> kInterpreterNames = {"Python", "Node", "Bash"};

// Only a guess at what is faster: either Python runner can import anything.
Runner runner_for_only(const Cell& cell) {
  if (cell.language != Language::kPython) {
    return cell.language == Language::kNode ? Runner::kNode : Runner::kCommand;
  }
  const bool uses_data =
      std::any_of(kDataLibraries.begin(), kDataLibraries.end(),
                  [&](std::string_view name) { return cell.code.contains(name); });
  return uses_data ? Runner::kPythonData : Runner::kPython;
}

void report_loss(CellResult& result, std::string_view note) {
  result.state_lost = true;
  result.run.notes.emplace_back(note);
}

class LocalSession final : public SerialSession {
 public:
  LocalSession(const SessionParts& parts, SessionSpec spec, Workspaces& workspaces)
      : parts_(parts),
        spec_(std::move(spec)),
        files_(workspaces.open_copy(spec_.workspace, spec_.account_id, spec_.is_lasting)) {}
  LocalSession(const LocalSession&) = delete;
  LocalSession& operator=(const LocalSession&) = delete;
  ~LocalSession() override { end_sandbox(); }

  Result<CellResult> run_cell(const Cell& cell, const RunObserver& observer) override {
    bool may_retry = false;
    Result<CellResult> result = attempt(cell, observer, may_retry);
    if (!result && may_retry) {
      result = attempt(cell, observer, may_retry);
    }
    // The volume is given up when it no longer holds what is stored.
    if (sandbox_ && (is_closed() || !files_->has_volume())) {
      end_sandbox();
      if (result && spec_.is_lasting) {
        report_loss(*result, kEndedSandboxNote);
      }
    }
    return result;
  }

  void release() override {
    end_sandbox();
    files_.reset();
  }

  Footprint footprint() override {
    const auto lock = lock_if_idle();
    if (!lock || !files_) {
      return {};
    }
    return sandbox_ ? sandbox_->footprint() : Footprint{.total_bytes = files_->bytes()};
  }

  void rest() override {
    if (const auto lock = lock_if_idle(); lock && files_) {
      files_->rest();
    }
  }

 private:
  // `may_retry` is set if a new volume may help.
  Result<CellResult> attempt(const Cell& cell, const RunObserver& observer, bool& may_retry) {
    const bool had_volume = files_->has_volume();
    const Result<std::unique_ptr<Checkout>> checkout = files_->check_out(observer.should_stop);
    if (!checkout) {
      may_retry = had_volume && !files_->has_volume();
      return Failure(checkout.error());
    }
    const auto& volume = dynamic_cast<const MountedVolume&>((*checkout)->volume());
    if (sandbox_ && !(sandbox_->is_on(volume) && sandbox_->is_alive())) {
      end_sandbox();
    }
    Result<CellResult> result = install_and_run(cell, **checkout, volume, observer);
    may_retry = !result && result.error().code == Code::kUnavailable && volume.is_lost();
    if (may_retry) {
      return fail(Code::kUnavailable, "the executor died; try again", "volume_lost");
    }
    return result;
  }

  Result<CellResult> install_and_run(const Cell& cell, Checkout& checkout,
                                     const MountedVolume& volume, const RunObserver& observer) {
    TRY(PackageLock lock, PackageLock::parse(checkout.package_lock()));
    TRY_OK(lock.add(cell.packages, cell.language));
    Result<Installed> installed =
        parts_.installer.provide(lock, spec_.account_id, observer.should_stop);
    if (!installed && installed.error().reason == kInstallationFailed) {
      if (observer.on_output) {
        observer.on_output(Stream::kStderr, installed.error().message);
      }
      return CellResult{.run = {.exit_code = 1}};
    }
    if (!installed) {
      return Failure(installed.error());
    }
    TRY(CellTerms terms, terms_of(cell));
    terms.install = [&](const std::string& request) { return install(request, lock, observer); };

    CellResult result{.run = {.notes = installed->notes}};
    {
      TRY(const auto slot, parts_.queue.enter(spec_.account_id, observer.should_stop));
      TRY_OK(prepare(cell.language, runner_for(cell), volume, *installed, terms.limits, observer));
      leases_ = std::move(installed->leases);
      execute(cell, !installed->folders.empty(), terms, observer, result);
    }
    const auto open_files =
        sandbox_ ? sandbox_->files_open_for_writing() : std::set<std::uint64_t>();
    result.saved = checkout.save(lock.text(), open_files);
    return result;
  }

  [[nodiscard]] Runner runner_for(const Cell& cell) const {
    return spec_.is_lasting ? Runner::kSession : runner_for_only(cell);
  }

  // A one-shot runner is kept in Python's place, whatever its language.
  [[nodiscard]] std::size_t place_of(Language language) const {
    return spec_.is_lasting ? static_cast<std::size_t>(language) : 0;
  }

  // Leaves a sandbox with the packages, the limits and an interpreter for the language.
  Status prepare(Language language, Runner runner, const MountedVolume& volume,
                 const Installed& installed, const Limits& limits, const RunObserver& observer) {
    if (sandbox_) {
      TRY_OK(sandbox_->mount_only(installed.folders));
      // Code can have killed the launcher.
      if (sandbox_->begin_cell(limits.memory_bytes) && provide_interpreter(language)) {
        return {};
      }
      end_sandbox();
    }
    TRY(auto fresh, parts_.pool.claim(volume.connection(), runner, observer));
    TRY(sandbox_, ClaimedSandbox::claim(std::move(fresh), volume, installed.folders, limits));
    interpreters_[0] = sandbox_->take_first_interpreter();
    Status ready = provide_interpreter(language);
    if (spec_.is_lasting && !sandbox_->can_freeze()) {
      ready = fail(Code::kUnavailable,
                   "code that keeps its variables cannot be run, because this machine forbids "
                   "ptrace, by which an idle sandbox is paused",
                   "sandbox_unavailable");
    }
    if (!ready) {
      end_sandbox();
    }
    return ready;
  }

  Status provide_interpreter(Language language) {
    std::optional<Interpreter>& interpreter = interpreters_.at(place_of(language));
    if (spec_.is_lasting && (!interpreter || interpreter->has_exited())) {
      has_lost_interpreter_ = has_lost_interpreter_ || has_run_.at(place_of(language));
      TRY(interpreter, sandbox_->start_interpreter(language));
    }
    return {};
  }

  void execute(const Cell& cell, bool has_packages, const CellTerms& terms,
               const RunObserver& observer, CellResult& result) {
    const std::size_t place = place_of(cell.language);
    const std::string_view name = kInterpreterNames.at(place);
    const bool is_new_interpreter = std::exchange(has_lost_interpreter_, false);
    if (std::exchange(has_lost_sandbox_, false)) {
      report_loss(result, kNewSandboxNote);
    } else if (is_new_interpreter) {
      report_loss(result, fmt::format("{0} had ended, so this code ran in a new {0}, without the "
                                      "variables of earlier runs",
                                      name));
    }
    std::optional<Interpreter>& interpreter = interpreters_.at(place);
    CHECK_INVARIANT(interpreter.has_value());
    if (spec_.is_lasting) {
      interpreter->queue_cell(cell, has_packages);
    } else {
      interpreter->queue_last(last_cell_frame(cell, has_packages));
    }
    has_run_.at(place) = true;

    SupervisedCell ended = supervise(*sandbox_, *interpreter, terms, observer);
    // The limit that ended the run is to be the last line.
    std::vector<std::string> notes = std::exchange(ended.run.notes, std::move(result.run.notes));
    result.run = std::move(ended.run);
    if (ended.survivors == Survivors::kAllButItsInterpreter) {
      interpreter.reset();
      report_loss(result, fmt::format("{} has ended, and its variables are gone", name));
    } else if (ended.survivors == Survivors::kNone) {
      end_sandbox();
      if (spec_.is_lasting) {
        report_loss(result, kEndedSandboxNote);
      }
    }
    std::ranges::move(notes, std::back_inserter(result.run.notes));
  }

  std::string install(const std::string& request, PackageLock& lock, const RunObserver& observer) {
    PackageLock wanted = lock;
    CellInstall served =
        serve_install(parts_.installer, request, wanted, spec_.account_id, observer.should_stop);
    if (const Status mounted = served.mount_in(*sandbox_); !mounted) {
      return refused_install(mounted.error().message);
    }
    lock = std::move(wanted);
    leases_.insert(leases_.end(), served.installed.leases.begin(), served.installed.leases.end());
    return served.reply;
  }

  Result<CellTerms> terms_of(const Cell& cell) const {
    CellTerms terms{.account_id = spec_.account_id,
                    .limits = limits_for(parts_.settings, cell.timeout, cell.memory_bytes),
                    .grace = spec_.is_lasting ? std::max<Millis>(cell.grace, 1) : 0};
    TRY(const std::vector<std::string> hosts, parts_.hosts_of(spec_.account_id));
    TRY(terms.egress, policy_of_account(spec_.account_id, hosts));
    terms.egress.secrets = cell.bound_secrets;
    return terms;
  }

  void end_sandbox() {
    if (sandbox_) {
      parts_.pool.retire(sandbox_->release());
      sandbox_.reset();
    }
    has_lost_sandbox_ = has_lost_sandbox_ || std::ranges::count(has_run_, true) > 0;
    has_run_ = {};
    interpreters_ = {};
    leases_.clear();
  }

  const SessionParts parts_;
  const SessionSpec spec_;

  std::unique_ptr<WorkingCopy> files_;       // Null once it is closed.
  std::unique_ptr<ClaimedSandbox> sandbox_;  // Frozen between cells.
  std::vector<PackageCache::Lease> leases_;
  std::array<std::optional<Interpreter>, 3> interpreters_;  // By language.
  std::array<bool, 3> has_run_{};                           // In this sandbox.
  // Losses that the next cell has to tell of.
  bool has_lost_sandbox_ = false;
  bool has_lost_interpreter_ = false;
};

}  // namespace

std::unique_ptr<Session> open_local_session(const SessionParts& parts, SessionSpec spec,
                                            Workspaces& workspaces) {
  return std::make_unique<LocalSession>(parts, std::move(spec), workspaces);
}

}  // namespace sandgate::executor

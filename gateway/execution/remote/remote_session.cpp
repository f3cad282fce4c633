#include "gateway/execution/remote/remote_session.h"

#include <fmt/core.h>

#include <set>

#include "executor/packages/installer.h"
#include "executor/serial_session.h"
#include "gateway/execution/remote/file_sync.h"
#include "gateway/execution/remote/interpreters.h"

namespace sandgate::remote {
namespace {

using executor::Cell;
using executor::CellResult;
using executor::kInstallationFailed;
using executor::RunObserver;

// A Sandgate has both already.
constexpr std::string_view kSetUpScript =
    "mkdir -p /mnt/data && chown --reference=/home/user /mnt/data && { test -e /workspace || ln -s "
    "/mnt/data /workspace; }";
// Node looks for modules in every folder above the importing file.
constexpr std::array kInstallScripts = {R"(exec pip install --quiet "$@")",
                                        R"(cd / && exec npm install "$@")"};
constexpr std::uint32_t kPictureMode = 0644;

// A sandbox, with what is known of its state.
struct Remote {
  std::unique_ptr<Box> box;
  std::vector<std::string> hosts;
  FileSync files{*box};
  Interpreters interpreters{*box};
  std::array<std::vector<std::string>, 2> installed;
};

class RemoteSession final : public executor::SerialSession {
 public:
  RemoteSession(const SessionParts& parts, executor::SessionSpec spec,
                executor::Workspaces& workspaces)
      : parts_(parts), spec_(std::move(spec)), workspaces_(workspaces) {}

  Result<CellResult> run_cell(const Cell& cell, const RunObserver& observer) override {
    Result<CellResult> result = run_with_files(cell, observer);
    if (is_closed() || !spec_.is_lasting) {
      remote_.reset();
    } else if (remote_) {
      remote_->box->rest();
    }
    return result;
  }

  void release() override { remote_.reset(); }

  Footprint footprint() override { return {}; }
  void rest() override {}

 private:
  Result<CellResult> run_with_files(const Cell& cell, const RunObserver& observer) {
    TRY(const auto edit, workspaces_.edit(spec_.workspace, observer.should_stop));
    TRY(executor::PackageLock packages, executor::PackageLock::parse(edit->package_lock()));
    TRY_OK(packages.add(cell.packages, cell.language));
    TRY(const auto slot, parts_.queue.enter(spec_.account_id, observer.should_stop));

    const bool may_have_died = remote_ != nullptr;
    Result<RemoteRun> ran = attempt(cell, *edit, packages, observer);
    if (!ran && may_have_died && !remote_ && ran.error().code != Code::kCancelled) {
      ran = attempt(cell, *edit, packages, observer);
    }
    if (!ran && ran.error().reason == kInstallationFailed) {
      observer.on_output(executor::Stream::kStderr, ran.error().message);
      return CellResult{.run = {.exit_code = 1}};
    }
    if (!ran) {
      const bool is_remote = ran.error().reason == kServiceFault;
      return is_remote ? fail(Code::kUnavailable, ran.error().message, ran.error().reason)
                       : Failure(ran.error());
    }

    CellResult result{.run = std::move(ran->run), .state_lost = ran->has_lost_variables};
    std::vector<std::string>& notes = result.run.notes;
    if (std::exchange(has_lost_sandbox_, false)) {
      result.state_lost = true;
      notes.emplace(notes.begin(), executor::kNewSandboxNote);
    }
    for (const executor::BoundSecret& secret : cell.bound_secrets) {
      if (cell.code.contains(secret.name)) {
        notes.insert(
            notes.begin(),
            fmt::format("the secret {} is bound to hosts, and so does not work in a remote sandbox",
                        secret.name));
      }
    }
    save(*edit, packages.text(), ran->shown, observer, result);
    return result;
  }

  // A sandbox that fails before the code runs is dropped.
  Result<RemoteRun> attempt(const Cell& cell, executor::Edit& edit,
                            const executor::PackageLock& packages, const RunObserver& observer) {
    const auto steps = [&]() -> Result<RemoteRun> {
      TRY_OK(provide_sandbox());
      TRY_OK(remote_->files.push(edit));
      TRY_OK(install(packages, observer));
      TRY_OK(make_output_folder(cell));
      return remote_->interpreters.run(cell, observer, parts_.settings.limits.output_bytes);
    };
    Result<RemoteRun> ran = steps();
    if (ran) {
      has_run_ = true;
    } else if (ran.error().reason != kInstallationFailed) {
      drop_sandbox();
    }
    return ran;
  }

  // The service takes no ports.
  [[nodiscard]] Result<std::vector<std::string>> reachable_hosts() const {
    TRY(std::vector<std::string> texts, parts_.hosts_of(spec_.account_id));
    const std::vector<std::string>& registries = parts_.settings.remote.registry_hosts;
    texts.insert(texts.end(), registries.begin(), registries.end());
    TRY(const std::vector<executor::HostRule> rules, executor::parse_host_rules(texts));
    std::set<std::string> hosts;
    for (executor::HostRule rule : rules) {
      rule.destination.port = 0;
      hosts.insert(rule.text());
    }
    return std::vector(hosts.begin(), hosts.end());
  }

  Status provide_sandbox() {
    TRY(std::vector<std::string> hosts, reachable_hosts());
    if (remote_ && remote_->hosts == hosts) {
      return remote_->box->wake();
    }
    drop_sandbox();
    TRY(auto box, Box::create(parts_.service, parts_.metadata, hosts,
                              parts_.settings.idle.lifetime + kMinute));
    TRY(Command set_up, Command::start(*box, kSetUpScript, {}, kMinute));
    TRY_OK(set_up.finish());
    remote_ = std::make_unique<Remote>(Remote{.box = std::move(box), .hosts = std::move(hosts)});
    return {};
  }

  Status install(const executor::PackageLock& packages, const RunObserver& observer) {
    const executor::PackageSettings& settings = parts_.settings.packages;
    for (std::size_t index = 0; index < packages.sets.size(); ++index) {
      const executor::PackageSet& set = packages.sets.at(index);
      if (set.asked.empty() || set.asked == remote_->installed.at(index)) {
        continue;
      }
      if (!settings.enabled) {
        return fail(Code::kInvalid,
                    "sandgate: installing packages is turned off (sandbox.packages.enabled)\n",
                    std::string(kInstallationFailed));
      }
      std::vector<std::string> arguments =
          set.is_pinned && !set.pins.empty() ? set.pins : set.asked;
      arguments.emplace(arguments.begin(), "install");
      TRY(Command command, Command::start(*remote_->box, kInstallScripts.at(index), arguments,
                                          settings.timeout, observer.should_stop));
      const Status done = command.finish();
      if (!done && done.error().reason == kCommandFailed) {
        return fail(Code::kInvalid,
                    done.error().message +
                        "sandgate: the installation failed, so the code did not run. At E2B, the "
                        "registry must be in sandbox.e2b.registry_hosts\n",
                    std::string(kInstallationFailed));
      }
      TRY_OK(Status(done));
      remote_->installed.at(index) = set.asked;
    }
    return {};
  }

  // A local runner makes it by itself.
  [[nodiscard]] Status make_output_folder(const Cell& cell) const {
    for (const auto& [name, value] : cell.environment) {
      if (name == "OUTPUT_DIR") {
        TRY(Command command,
            Command::start(*remote_->box, R"(mkdir -p -- "$0" || true)", {value}, kMinute));
        TRY_OK(command.finish());
      }
    }
    return {};
  }

  void save(executor::Edit& edit, const std::string& packages, std::vector<Shown>& shown,
            const RunObserver& observer, CellResult& result) {
    const Status pulled = remote_->files.pull(edit);
    const bool has_died = !pulled && (pulled.error().reason == kServiceFault ||
                                      pulled.error().reason == kCommandFailed);
    if (has_died) {
      // Code can bring this about, so the run is charged.
      result.run.status = result.run.status == executor::RunStatus::kOk
                              ? executor::RunStatus::kError
                              : result.run.status;
      result.run.notes.emplace_back("the remote sandbox has died, and what this run wrote is lost");
    } else {
      const Status added = pulled ? add_pictures(edit, shown) : pulled;
      result.saved = added ? edit.commit(packages) : Failure(added.error());
    }
    if (has_died || !result.saved) {
      drop_sandbox();
      if (spec_.is_lasting) {
        result.state_lost = true;
        result.run.notes.emplace_back(executor::kEndedSandboxNote);
      }
      return;
    }
    remote_->files.note_committed(edit);
    for (Shown& each : shown) {
      observer.on_result(std::move(each.result));
    }
  }

  // The next push takes them to the sandbox.
  Status add_pictures(executor::Edit& edit, std::vector<Shown>& shown) const {
    int number = 0;
    for (Shown& each : shown) {
      if (each.picture.empty()) {
        continue;
      }
      std::string& path = each.result.file;
      while (path.empty() || remote_->files.has(path)) {
        path = fmt::format("figure_{}.{}", ++number, each.ending);
      }
      TRY_OK(edit.put({.path = path,
                       .size = std::ssize(each.picture),
                       .mode = kPictureMode,
                       .modified_at = system_clock().now()},
                      [&each](const executor::ByteSink& sink) { return sink(each.picture); }));
    }
    return {};
  }

  void drop_sandbox() {
    remote_.reset();
    has_lost_sandbox_ = std::exchange(has_run_, false) || has_lost_sandbox_;
  }

  const SessionParts parts_;
  const executor::SessionSpec spec_;
  executor::Workspaces& workspaces_;

  std::unique_ptr<Remote> remote_;
  bool has_run_ = false;           // In this sandbox.
  bool has_lost_sandbox_ = false;  // The next cell has to tell of it.
};

}  // namespace

std::unique_ptr<executor::Session> open_remote_session(const SessionParts& parts,
                                                       executor::SessionSpec spec,
                                                       executor::Workspaces& workspaces) {
  return std::make_unique<RemoteSession>(parts, std::move(spec), workspaces);
}

}  // namespace sandgate::remote

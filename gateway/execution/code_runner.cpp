#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/log.h"
#include "common/text.h"
#include "credits/amount.h"
#include "credits/billing.h"
#include "executor/output_buffer.h"
#include "executor/sandboxes.h"
#include "gateway/execution/billed_code_runner.h"
#include "gateway/execution/mime.h"
#include "gateway/execution/secrets/masking.h"
#include "gateway/execution/workspace_access.h"

namespace sandgate::execution {
namespace {

constexpr Millis kShortestUsefulRun = kSecond;
constexpr int kKilledExitCode = 137;

// The executor's reason for a run that never began and may succeed on a new checkout.
constexpr std::string_view kVolumeLost = "volume_lost";

// In the order of ExecutionStatus. The executor reports the same words.
constexpr std::array<std::string_view, 10> kStatusNames = {
    "ok",     "error",     "cancelled", "timeout", "cpu",
    "memory", "processes", "disk",      "inodes",  "output"};

ExecutionStatus status_named(std::string_view name) {
  const auto* found = std::ranges::find(kStatusNames, name);
  return found == kStatusNames.end() ? ExecutionStatus::kError
                                     : static_cast<ExecutionStatus>(found - kStatusNames.begin());
}

Result<executor::Language> parse_language(std::string_view name) {
  if (name == "python") {
    return executor::Language::kPython;
  }
  if (name == "node") {
    return executor::Language::kNode;
  }
  if (name == "bash") {
    return executor::Language::kBash;
  }
  return invalid_field("language", "must be python, node or bash");
}

// How many bytes at the end of `text` begin a character that is not yet whole.
std::size_t unfinished_character_bytes(std::string_view text) {
  for (std::size_t count = 1; count <= std::min<std::size_t>(3, text.size()); ++count) {
    const std::string_view tail = text.substr(text.size() - count);
    if (static_cast<unsigned char>(tail.front()) >= 0xC0) {
      return utf8_character_length(tail) == 0 ? count : 0;
    }
  }
  return 0;
}

// One stream of output. It is masked before it is cut, so that no cut can split a secret.
class Output {
 public:
  Output(OutputStream stream, const SecretPatterns& secrets, std::size_t kept_bytes,
         const ExecutionObserver& observer)
      : stream_(stream), masker_(secrets), kept_(kept_bytes), observer_(&observer) {}

  void append(std::string_view bytes) { pass_on(masker_.feed(bytes), false); }
  void finish(bool was_cut_off) { pass_on(masker_.finish(was_cut_off), true); }
  void add_note(std::string_view note) {
    pass_on(fmt::format("{}sandgate: {}\n", is_mid_line_ ? "\n" : "", note), true);
  }
  [[nodiscard]] const executor::OutputBuffer& kept() const { return kept_; }

 private:
  void pass_on(std::string_view masked, bool is_last) {
    kept_.append(masked);
    is_mid_line_ = masked.empty() ? is_mid_line_ : !masked.ends_with('\n');
    if (!observer_->on_output) {
      return;
    }
    unsent_ += masked;
    const std::size_t ready = unsent_.size() - (is_last ? 0 : unfinished_character_bytes(unsent_));
    if (ready > 0) {
      observer_->on_output(stream_, repair_utf8(std::string_view(unsent_).substr(0, ready)));
      unsent_.erase(0, ready);
    }
  }

  OutputStream stream_;
  Masker masker_;
  executor::OutputBuffer kept_;
  const ExecutionObserver* observer_;
  std::string unsent_;
  bool is_mid_line_ = false;
};

std::vector<FileInfo> describe_files(const std::vector<executor::WorkspaceFile>& files,
                                     const std::vector<Secret>& secrets) {
  std::vector<FileInfo> described;
  if (files.empty()) {
    return described;
  }
  const SecretPatterns patterns(secrets, Secret::kMinValueBytes);
  described.reserve(files.size());
  for (const executor::WorkspaceFile& file : files) {
    described.push_back({.path = repair_utf8(patterns.mask(file.path)),
                         .size = file.size,
                         .mime = std::string(mime_of(file.path))});
  }
  return described;
}

std::string name_some(const std::vector<std::string>& paths) {
  constexpr std::size_t kShownPaths = 5;
  std::vector<std::string> shown = paths;
  if (shown.size() > kShownPaths) {
    shown.resize(kShownPaths);
    shown.push_back(fmt::format("and {} more", paths.size() - kShownPaths));
  }
  return join(shown, ", ");
}

// The sandbox's part of one execution, and what came of it.
class SandboxRun {
 public:
  SandboxRun(const RunnerParts& parts, std::vector<Secret> secrets,
             const ExecutionObserver& observer)
      : parts_(&parts),
        observer_(&observer),
        secrets_(std::move(secrets)),
        patterns_(secrets_),
        stdout_(OutputStream::kStdout, patterns_, parts.sandboxes.limits().kept_output_bytes,
                observer),
        stderr_(OutputStream::kStderr, patterns_, parts.sandboxes.limits().kept_output_bytes,
                observer) {}

  // On success the code has run, and save() must follow.
  Status run(const executor::WorkspaceRef& workspace, executor::RunSpec spec, bool with_secrets) {
    if (with_secrets) {
      for (const Secret& secret : secrets_) {
        spec.environment.emplace_back(secret.name, secret.value);
      }
    }
    Status ran = attempt(workspace, spec);
    if (!ran && ran.error().reason == kVolumeLost) {
      ran = attempt(workspace, spec);
    }
    TRY_OK(std::move(ran));
    status_ = status_named(outcome_.status);
    const bool was_cut_off =
        outcome_.exit_code == kKilledExitCode ||
        (status_ != ExecutionStatus::kOk && status_ != ExecutionStatus::kError);
    stdout_.finish(was_cut_off);
    stderr_.finish(was_cut_off);
    for (const std::string& note : outcome_.notes) {
      add_note(note);
    }
    return {};
  }

  // What was not saved shows in the result. False if the server is to blame for that.
  bool save() {
    const std::unique_ptr<executor::Checkout> checkout = std::move(checkout_);
    Result<executor::SavedChanges> saved = checkout->save(outcome_.package_lock);
    if (saved) {
      saved_ = std::move(*saved);
      note_what_was_refused();
      return true;
    }
    const Error& error = saved.error();
    // The user filled their quota from elsewhere while this was being saved.
    if (error.code == Code::kTooLarge) {
      add_note("no change to the workspace was saved. " + error.message);
      fail_with(ExecutionStatus::kDisk);
      return true;
    }
    log::error("execution_not_saved", {{"cause", error.message}});
    add_note(fmt::format("the server failed to store the files, so this run is free. {} ({})",
                         error.message, error.reason.empty() ? "server_error" : error.reason));
    fail_with(ExecutionStatus::kError);
    return false;
  }

  [[nodiscard]] const executor::RunResult& outcome() const { return outcome_; }
  [[nodiscard]] ExecutionStatus status() const { return status_; }
  void add_note(std::string_view note) { stderr_.add_note(patterns_.mask(note)); }

  ExecutionResult result(NanoCredits cost) {
    return {.status = status_,
            .exit_code = outcome_.exit_code,
            .stdout_text = stdout_.kept().text(),
            .stderr_text = stderr_.kept().text(),
            .truncated = stdout_.kept().truncated() || stderr_.kept().truncated(),
            .files = describe_files(saved_.written, secrets_),
            .duration = outcome_.duration,
            .cost = cost};
  }

 private:
  void fail_with(ExecutionStatus status) {
    if (status_ == ExecutionStatus::kOk) {
      status_ = status;
    }
  }

  void note_what_was_refused() {
    if (!saved_.over_quota.empty()) {
      add_note("not saved, being over the workspace's disk quota: " + name_some(saved_.over_quota));
    }
    if (!saved_.too_long.empty()) {
      add_note("not saved, having paths over 1024 bytes: the contents of " +
               name_some(saved_.too_long));
    }
    if (!saved_.undone.empty()) {
      add_note(
          "put back as before the run, since a quota or the limit on paths could have lost what "
          "was moved: " +
          name_some(saved_.undone));
    }
    if (!saved_.kept_all()) {
      fail_with(ExecutionStatus::kDisk);
    }
  }

  Status attempt(const executor::WorkspaceRef& workspace, executor::RunSpec& spec) {
    checkout_.reset();
    TRY(checkout_,
        parts_->workspaces.check_out(workspace, spec.account_id, observer_->should_stop));
    spec.package_lock = checkout_->package_lock();
    const auto on_output = [this](executor::Stream stream, std::string_view bytes) {
      Output& output = stream == executor::Stream::kStdout ? stdout_ : stderr_;
      output.append(bytes);
    };
    TRY(outcome_,
        parts_->sandboxes.run(spec, checkout_->volume(),
                              {.on_output = on_output, .should_stop = observer_->should_stop}));
    return {};
  }

  const RunnerParts* parts_;
  const ExecutionObserver* observer_;
  std::vector<Secret> secrets_;
  SecretPatterns patterns_;
  Output stdout_;
  Output stderr_;
  std::unique_ptr<executor::Checkout> checkout_;
  executor::RunResult outcome_;
  ExecutionStatus status_ = ExecutionStatus::kError;  // Also counts a failure to save.
  executor::SavedChanges saved_;
};

class BilledCodeRunner final : public CodeRunner {
 public:
  BilledCodeRunner(const RunnerParts& parts, NanoCredits price_per_second)
      : parts_(parts), price_per_second_(price_per_second) {}

  Status available() override { return parts_.sandboxes.available(); }
  std::string describe_runtimes() override { return parts_.sandboxes.describe_runtimes(); }

  [[nodiscard]] ExecutionLimits limits() const override {
    const executor::RunLimits limits = parts_.sandboxes.limits();
    return {.default_timeout = limits.default_timeout,
            .max_timeout = limits.max_timeout,
            .default_memory_bytes = limits.default_memory_bytes,
            .max_memory_bytes = limits.default_memory_bytes};
  }

  // Every sandbox ends with its run.
  Status close_session(const std::string& /*user_id*/, const std::string& /*session*/) override {
    return {};
  }

  Result<ExecutionResult> run(const Caller& caller, const ExecutionRequest& request,
                              const ExecutionObserver& observer) override {
    TRY(const executor::Language language, parse_language(request.language));
    TRY(const auto workspace, parts_.access.open(caller, request.workspace));
    TRY_OK(available());
    TRY_OK(parts_.sandboxes.check_queue(caller.account_id));
    const executor::RunLimits limits = parts_.sandboxes.limits();
    const Millis asked = request.timeout.value_or(limits.default_timeout);
    const Millis allowed = std::clamp<Millis>(asked, 1, limits.max_timeout);
    TRY(credits::Hold hold, reserve(caller, request, allowed, observer));
    const Millis timeout = time_covered_by(hold.amount(), allowed);

    TRY(std::vector<Secret> secrets, parts_.secrets.all_of(caller.user_id));
    SandboxRun execution(parts_, std::move(secrets), observer);
    TRY_OK(execution.run(workspace,
                         {.account_id = caller.account_id,
                          .language = language,
                          .code = request.code,
                          .environment = request.environment,
                          .packages = request.packages,
                          .timeout = timeout},
                         request.with_secrets));
    if (!execution.save()) {
      return execution.result(0);
    }
    const executor::RunResult& outcome = execution.outcome();
    TRY(const NanoCredits cost,
        hold.settle({.kind = credits::ChargeKind::kExecution,
                     .model = "sandbox/" + request.language,
                     .cost = cost_of(std::clamp<Millis>(outcome.duration, 1, timeout)),
                     .duration = outcome.duration}));
    if (execution.status() == ExecutionStatus::kTimeout && timeout < asked) {
      execution.add_note(fmt::format(
          "the time limit was cut to {} s, {}", static_cast<double>(timeout) / kSecond,
          timeout < allowed ? "which is what the credit paid for" : "the most that is allowed"));
    }
    log::debug("execution", {{"language", request.language},
                             {"status", name_of(execution.status())},
                             {"duration_ms", outcome.duration}});
    return execution.result(cost);
  }

  Result<Surroundings> surroundings(const Caller& caller, const std::string& workspace) override {
    TRY(const auto opened, parts_.access.open(caller, workspace));
    TRY(const auto files, parts_.workspaces.files(opened, {}));
    TRY(const std::vector<Secret> secrets, parts_.secrets.all_of(caller.user_id));
    Surroundings surroundings{.files = describe_files(files, secrets)};
    for (const Secret& secret : secrets) {
      surroundings.secret_names.push_back(secret.name);
    }
    TRY(surroundings.allowed_hosts, parts_.sandboxes.allowed_hosts(caller.account_id));
    return surroundings;
  }

  Result<std::string> read_file(const Caller& caller, const std::string& workspace,
                                const std::string& path, std::size_t max_bytes) override {
    const auto check_size = [&](const executor::WorkspaceFile& file) -> Status {
      if (std::cmp_greater(file.size, max_bytes)) {
        return fail(Code::kTooLarge,
                    fmt::format("The file has {} bytes, and at most {} can be read this way.",
                                file.size, max_bytes),
                    "file_too_large");
      }
      return {};
    };
    TRY(const auto opened, parts_.access.open(caller, workspace));
    std::string content;
    TRY_OK(parts_.workspaces.read(opened, path, check_size, [&](std::string_view bytes) -> Status {
      content += bytes;
      return {};
    }));
    return content;
  }

  Result<std::string> mask_secrets(const Caller& caller, std::string_view text) override {
    TRY(const std::vector<Secret> secrets, parts_.secrets.all_of(caller.user_id));
    return SecretPatterns(secrets).mask(text);
  }

 private:
  [[nodiscard]] credits::Cost cost_of(Millis duration) const {
    return parts_.billing.tariff().of_execution(price_per_second_, duration);
  }

  Result<credits::Hold> reserve(const Caller& caller, const ExecutionRequest& request,
                                Millis timeout, const ExecutionObserver& observer) {
    const NanoCredits minimum = cost_of(std::min(timeout, kShortestUsefulRun)).amount;
    const NanoCredits wanted =
        std::min(cost_of(timeout).amount, request.max_cost.value_or(INT64_MAX));
    if (wanted < minimum) {
      return fail(Code::kNoCredit,
                  fmt::format("An execution needs at least {} credits, and max_cost leaves {}.",
                              format_credits(minimum), format_credits(wanted)),
                  std::string(credits::kMaxCostTooLow));
    }
    return parts_.billing.reserve(caller, {.wanted = wanted,
                                           .minimum = minimum,
                                           .request_id = request.request_id,
                                           .should_stop = observer.should_stop});
  }

  // The longest time, up to `most`, that costs no more than `amount`.
  [[nodiscard]] Millis time_covered_by(NanoCredits amount, Millis most) const {
    if (cost_of(most).amount <= amount) {
      return most;
    }
    Millis covered = 1;
    while (most - covered > 1) {
      const Millis middle = covered + (most - covered) / 2;
      if (cost_of(middle).amount <= amount) {
        covered = middle;
      } else {
        most = middle;
      }
    }
    return covered;
  }

  RunnerParts parts_;
  NanoCredits price_per_second_;
};

}  // namespace

std::string_view name_of(ExecutionStatus status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

Json to_json(const FileInfo& file) {
  return Json::object({{"path", file.path}, {"size", file.size}, {"mime", file.mime}});
}

Json to_json(const ExecutionResult& result) {
  Json files = Json::array();
  for (const FileInfo& file : result.files) {
    files.push(to_json(file));
  }
  return Json::object({{"status", name_of(result.status)},
                       {"exit_code", result.exit_code},
                       {"stdout", result.stdout_text},
                       {"stderr", result.stderr_text},
                       {"truncated", result.truncated},
                       {"files", std::move(files)},
                       {"duration_ms", result.duration},
                       {"cost", format_credits(result.cost)}});
}

NanoCredits read_price_per_second(const Config& config) {
  constexpr NanoCredits kUsualPrice = kNanoPerCredit / 10'000;
  return credits::read_amount(config.section("executions"), "price_per_second", kUsualPrice);
}

std::unique_ptr<CodeRunner> make_code_runner(const RunnerParts& parts,
                                             NanoCredits price_per_second) {
  return std::make_unique<BilledCodeRunner>(parts, price_per_second);
}

}  // namespace sandgate::execution

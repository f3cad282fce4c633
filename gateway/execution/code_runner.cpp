#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "common/log.h"
#include "common/request_notes.h"
#include "common/text.h"
#include "credits/amount.h"
#include "credits/billing.h"
#include "executor/sandboxes.h"
#include "gateway/execution/billed_code_runner.h"
#include "gateway/execution/cell_report.h"
#include "gateway/execution/sandbox_rate.h"
#include "gateway/execution/secrets/masking.h"
#include "gateway/execution/sessions/sessions.h"
#include "gateway/execution/workspace_access.h"

namespace sandgate::execution {
namespace {

constexpr Millis kShortestUsefulRun = kSecond;
// For interrupted code to stop in. It is held for and paid for, or ignoring SIGINT would be free.
constexpr Millis kUsualGrace = 2 * kSecond;
constexpr std::size_t kMaxSecretsSeen = 1000;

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

// The size that was asked for, unless the session already holds too much to shrink to it.
std::int64_t memory_for(const ExecutionRequest& request, const SessionState& state,
                        std::int64_t default_bytes) {
  const std::int64_t bytes =
      std::max(request.memory_bytes.value_or(state.memory_bytes), default_bytes);
  const bool cannot_shrink =
      bytes < state.memory_bytes && state.session->footprint().limited_bytes > bytes - bytes / 8;
  return cannot_shrink ? state.memory_bytes : bytes;
}

void remember_secrets(const std::vector<Secret>& secrets, std::vector<Secret>& seen) {
  for (const Secret& secret : secrets) {
    const auto is_same = [&](const Secret& old) {
      return old.name == secret.name && old.value == secret.value;
    };
    if (std::ranges::none_of(seen, is_same)) {
      seen.push_back(secret);
    }
  }
}

class BilledCodeRunner final : public CodeRunner {
 public:
  BilledCodeRunner(const RunnerParts& parts, NanoCredits price_per_second,
                   const executor::IdleSettings& idle)
      : parts_(parts),
        price_per_second_(price_per_second),
        records_(parts.database, parts.keyring),
        sessions_(parts.sandboxes, parts.workspaces, records_, idle) {}

  Status available() override { return parts_.sandboxes.available(); }
  std::string describe_runtimes() override { return parts_.sandboxes.describe_runtimes(); }

  [[nodiscard]] ExecutionLimits limits() const override {
    const executor::RunLimits limits = parts_.sandboxes.limits();
    return {.default_timeout = limits.default_timeout,
            .max_timeout = limits.max_timeout,
            .default_memory_bytes = limits.default_memory_bytes,
            .max_memory_bytes = limits.max_memory_bytes};
  }

  Result<ExecutionResult> run(const Caller& caller, const ExecutionRequest& request,
                              const ExecutionObserver& observer) override {
    TRY(const executor::Language language, parse_language(request.language));
    const std::int64_t most_memory = limits().max_memory_bytes;
    if (request.memory_bytes.value_or(0) > most_memory) {
      return invalid_field("memory_mb", fmt::format("must be at most {} (sandbox.max_memory_mb)",
                                                    most_memory / kMiB));
    }
    TRY(auto workspace, parts_.access.open(caller, request.workspace));
    TRY_OK(available());
    TRY_OK(parts_.sandboxes.check_queue(caller.account_id));
    if (request.session.empty()) {
      SessionState only{.session = parts_.sandboxes.open(
                            {.workspace = std::move(workspace), .account_id = caller.account_id},
                            parts_.workspaces)};
      return run_in(only, caller, request, language, observer);
    }
    TRY(const auto turn, sessions_.enter({caller.user_id, request.workspace, request.session},
                                         caller.account_id, observer.should_stop));
    Result<ExecutionResult> result = run_in(turn->state(), caller, request, language, observer);
    if (turn->state().secrets_seen.size() > kMaxSecretsSeen) {
      turn->end_session();
    }
    return result;
  }

  Status close_session(const std::string& user_id, const std::string& session) override {
    return sessions_.close({.user_id = user_id, .name = session});
  }

  Result<Surroundings> surroundings(const Caller& caller, const std::string& workspace) override {
    TRY(const auto opened, parts_.access.open(caller, workspace));
    TRY(const auto files, parts_.workspaces.files(opened, {}));
    TRY(const std::vector<Secret> secrets, parts_.secrets.all_of(caller.user_id));
    Surroundings surroundings{.files = describe_files(files, secrets)};
    for (const Secret& secret : secrets) {
      surroundings.secret_names.push_back(
          secret.is_bound() ? fmt::format("{} (a placeholder that works in HTTP requests to {})",
                                          secret.name, join(texts_of(secret.hosts), " and "))
                            : secret.name);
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
  Result<ExecutionResult> run_in(SessionState& state, const Caller& caller,
                                 const ExecutionRequest& request, executor::Language language,
                                 const ExecutionObserver& observer) {
    const executor::RunLimits limits = parts_.sandboxes.limits();
    executor::Cell cell{.language = language,
                        .code = request.code,
                        .environment = request.environment,
                        .packages = request.packages,
                        .grace = request.session.empty() ? 0 : kUsualGrace,
                        .memory_bytes = memory_for(request, state, limits.default_memory_bytes)};
    const SandboxRate rate(parts_.billing.tariff(), price_per_second_, limits.default_memory_bytes,
                           cell.memory_bytes);
    const Millis asked = request.timeout.value_or(limits.default_timeout);
    const Millis allowed = std::clamp<Millis>(asked, 1, limits.max_timeout);
    TRY(credits::Hold hold, reserve(caller, request, rate, allowed + cell.grace, observer));
    const Millis covered = rate.time_covered_by(hold.amount(), allowed + cell.grace);
    if (covered < allowed + cell.grace) {
      cell.grace = std::min(cell.grace, covered / 4);
    }
    cell.timeout = std::min(allowed, covered - cell.grace);

    TRY(const std::vector<Secret> secrets, parts_.secrets.all_of(caller.user_id));
    remember_secrets(secrets, state.secrets_seen);
    if (request.with_secrets) {
      for (const Secret& secret : secrets) {
        cell.environment.emplace_back(secret.name,
                                      secret.is_bound() ? secret.placeholder : secret.value);
      }
      cell.bound_secrets = bound_among(secrets);
    }
    CellReport report(state.secrets_seen, limits.kept_output_bytes, observer);
    TRY(executor::CellResult ran, state.session->run(cell, report.listener()));
    state.memory_bytes = cell.memory_bytes;
    if (std::exchange(state.replaces_lost, false)) {
      ran.state_lost = true;
      ran.run.notes.emplace(ran.run.notes.begin(), executor::kNewSandboxNote);
    }
    if (!report.finish(ran)) {
      return report.take_result();
    }
    const Millis duration = ran.run.duration;
    TRY(const NanoCredits cost,
        hold.settle({.kind = credits::ChargeKind::kExecution,
                     .model = "sandbox/" + request.language,
                     .cost = rate.cost_of(std::clamp<Millis>(duration, 1, covered)),
                     .duration = duration}));
    if (report.status() == ExecutionStatus::kTimeout && cell.timeout < asked) {
      report.add_note(fmt::format("the time limit was cut to {} s, {}",
                                  static_cast<double>(cell.timeout) / kSecond,
                                  cell.timeout < allowed ? "which is what the credit paid for"
                                                         : "the most that is allowed"));
    }
    log::debug("execution", {{"language", request.language},
                             {"status", name_of(report.status())},
                             {"duration_ms", duration}});
    if (RequestNotes* notes = RequestNotes::current()) {
      constexpr std::int64_t kUsPerMs = 1000;
      const std::int64_t now_us = steady_us();
      notes->add(RequestNotes::Execution{request.language, std::string(name_of(report.status())),
                                         now_us - duration * kUsPerMs, now_us, cost});
    }
    ExecutionResult result = report.take_result();
    result.cost = cost;
    return result;
  }

  Result<credits::Hold> reserve(const Caller& caller, const ExecutionRequest& request,
                                const SandboxRate& rate, Millis timeout,
                                const ExecutionObserver& observer) {
    const NanoCredits minimum = rate.cost_of(std::min(timeout, kShortestUsefulRun)).amount;
    const NanoCredits wanted =
        std::min(rate.cost_of(timeout).amount, request.max_cost.value_or(INT64_MAX));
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

  RunnerParts parts_;
  NanoCredits price_per_second_;
  SessionRecords records_;
  Sessions sessions_;
};

}  // namespace

Json to_json(const FileInfo& file) {
  return Json::object({{"path", file.path}, {"size", file.size}, {"mime", file.mime}});
}

Json to_json(const ExecutionResult& result) {
  Json files = Json::array();
  for (const FileInfo& file : result.files) {
    files.push(to_json(file));
  }
  Json results = Json::array();
  for (const RichResult& shown : result.results) {
    if (shown.data.has(kPreviewType)) {
      continue;
    }
    results.push(Json::object({{"data", shown.data},
                               {"file", shown.file.empty() ? Json() : Json(shown.file)},
                               {"main", shown.is_main}}));
  }
  return Json::object({{"status", name_of(result.status)},
                       {"exit_code", result.exit_code},
                       {"stdout", result.stdout_text},
                       {"stderr", result.stderr_text},
                       {"truncated", result.truncated},
                       {"files", std::move(files)},
                       {"results", std::move(results)},
                       {"state_lost", result.state_lost},
                       {"duration_ms", result.duration},
                       {"cost", format_credits(result.cost)}});
}

NanoCredits read_price_per_second(const Config& config) {
  constexpr NanoCredits kUsualPrice = kNanoPerCredit / 10'000;
  return credits::read_amount(config.section("executions"), "price_per_second", kUsualPrice);
}

std::unique_ptr<CodeRunner> make_code_runner(const RunnerParts& parts, NanoCredits price_per_second,
                                             const executor::IdleSettings& idle) {
  return std::make_unique<BilledCodeRunner>(parts, price_per_second, idle);
}

}  // namespace sandgate::execution

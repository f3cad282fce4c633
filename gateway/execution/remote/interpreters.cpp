#include "gateway/execution/remote/interpreters.h"

#include <fmt/core.h>

#include "common/text.h"

namespace sandgate::remote {
namespace {

using executor::RunStatus;

constexpr std::array kLanguageNames = {"python", "javascript", "bash"};
constexpr Millis kContextTimeout = kMinute;
constexpr int kInterruptedExitCode = 130;

std::string explain(RunStatus verdict, const executor::Cell& cell) {
  if (verdict == RunStatus::kTimeout) {
    return fmt::format("stopped at the time limit of {:g} s (timeout_s)",
                       static_cast<double>(cell.timeout) / kSecond);
  }
  return verdict == RunStatus::kOutput ? "stopped at the output limit (sandbox.output_mb)" : "";
}

}  // namespace

Status Interpreters::provide(executor::Language language, Context& context) const {
  if (context.id.empty()) {
    const Json wanted =
        Json::object({{"language", kLanguageNames.at(static_cast<std::size_t>(language))},
                      {"cwd", kRemoteFolder}});
    TRY(const auto reply, box_.post(Box::Port::kInterpreter, "/contexts", wanted.dump()));
    TRY(const std::string text, reply->whole(kContextTimeout));
    context = {.id = Json::parse(text).value_or(Json())["id"].as_string()};
  }
  return context.id.empty() ? service_fault("made no context") : Status();
}

Result<std::unique_ptr<Reply>> Interpreters::execute(const Context& context,
                                                     const executor::Cell& cell) const {
  // Caches would otherwise lie in the workspace, where that is the home too.
  Json variables = Json::object({{"HOME", "/tmp"}});
  for (const auto& [name, value] : cell.environment) {
    variables.set(name, value);
  }
  const Json request = Json::object({{"code", cell.code},
                                     {"context_id", context.id},
                                     {"language", nullptr},
                                     {"env_vars", std::move(variables)}});
  return box_.post(Box::Port::kInterpreter, "/execute", request.dump());
}

// The service interrupts code whose caller has left, and an empty run waits until that has worked.
bool Interpreters::gives_way(const Context& context, const executor::Cell& cell) const {
  const auto reply = execute(context, {.environment = cell.environment});
  return reply && (*reply)->whole(cell.grace);
}

Result<RemoteRun> Interpreters::run(const executor::Cell& cell,
                                    const executor::RunObserver& observer,
                                    std::int64_t max_output_bytes) {
  Context& context = contexts_.at(static_cast<std::size_t>(cell.language));
  TRY_OK(provide(cell.language, context));
  EventReader events(cell.language, observer);
  const Millis start = steady_ms();
  TRY(std::unique_ptr<Reply> reply, execute(context, cell));
  RemoteRun ran;
  RunStatus verdict = RunStatus::kOk;
  while (verdict == RunStatus::kOk) {
    const Result<std::optional<std::string>> bytes = reply->next();
    if (!bytes && reply->was_refused()) {
      return Failure(bytes.error());
    }
    if (!bytes) {
      verdict = RunStatus::kError;
    } else if (!*bytes) {
      break;
    } else if (events.feed(**bytes); events.output_bytes > max_output_bytes) {
      verdict = RunStatus::kOutput;
    } else if (observer.should_stop()) {
      verdict = RunStatus::kCancelled;
    } else if (steady_ms() - start >= cell.timeout) {
      verdict = RunStatus::kTimeout;
    }
  }
  reply.reset();

  const bool has_restarted = events.execution_count > 0 && events.execution_count <= context.count;
  ran.has_lost_variables = has_restarted || events.has_lost_interpreter;
  context.count = events.has_lost_interpreter ? 0 : events.execution_count;
  if (verdict != RunStatus::kOk && cell.grace > 0 && !gives_way(context, cell)) {
    const auto restart =
        box_.post(Box::Port::kInterpreter,
                  fmt::format("/contexts/{}/restart", percent_encode(context.id)), "{}");
    // A sandbox that cannot do this is found dead when its files are fetched.
    (void)(restart ? (*restart)->whole(kContextTimeout) : std::string());
    ran.has_lost_variables = true;
    context.count = 0;
  }
  const RunStatus plain_status = events.exit_code == 0 ? RunStatus::kOk : RunStatus::kError;
  ran.run = {.status = verdict == RunStatus::kOk ? plain_status : verdict,
             .exit_code = verdict == RunStatus::kOk ? events.exit_code : kInterruptedExitCode,
             .duration = std::min(steady_ms() - start, cell.timeout + cell.grace)};
  if (events.has_dropped_result) {
    ran.run.notes.emplace_back("a result was left out, being too large to show");
  }
  if (ran.has_lost_variables) {
    ran.run.notes.emplace_back("the interpreter was started anew, and its variables are gone");
  }
  if (std::string limit = explain(verdict, cell); !limit.empty()) {
    ran.run.notes.push_back(std::move(limit));
  }
  ran.shown = std::move(events.shown);
  return ran;
}

}  // namespace sandgate::remote

#include "gateway/admin/commands.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "common/fd.h"
#include "common/text.h"
#include "gateway/admin/models/stored_rows.h"
#include "gateway/admin/routing/trial.h"
#include "gateway/providers/calls/settings.h"
#include "router/learning/trial_store.h"
#include "router/routing_table.h"
#include "router/sources/sources.h"

namespace sandgate::cli {
namespace {

constexpr std::size_t kMaxInputBytes = 64 * kMiB;

Result<routing::Trial> read_trial(const Invocation& call) {
  routing::Trial trial{.system = call.value("--system")};
  if (call.has("--model")) {
    trial.model = call.value("--model");
  }
  if (call.has("--needs")) {
    const std::string needs = call.value("--needs");
    for (const std::string_view need : split(needs, ',')) {
      trial.needs.emplace_back(trim(need));
    }
  }
  if (call.has("--after")) {
    trial.turns.push_back(call.value("--after"));
  }
  std::string text = call.value("TEXT");
  if (text == "-") {
    TRY(text, read_all(STDIN_FILENO, kMaxInputBytes));
  }
  trial.turns.push_back(std::move(text));
  return trial;
}

// Keys that were entered in the console are encrypted in the database, and not seen here.
std::vector<std::string> configured_providers(const Config& config) {
  std::vector<std::string> names;
  for (const upstream::ProviderSettings& provider : upstream::read_settings(config).providers) {
    if (!provider.needs_key || !provider.keys.empty()) {
      names.push_back(provider.name);
    }
  }
  return names;
}

// Only the server reads the other sections, so their keys all look unknown from here.
Status routing_faults(const Config& config) {
  const Status finished = config.finish();
  const std::string all = finished ? "" : finished.error().message;
  std::vector<std::string> faults;
  for (const std::string_view line : split(all, '\n')) {
    if (line.contains(": `routing")) {
      faults.emplace_back(line);
    }
  }
  return faults.empty() ? Status() : fail(Code::kInvalid, join(faults, "\n"));
}

void print_decision(const router::Decision& decision, const std::vector<std::string>& providers) {
  std::vector<std::string> fallbacks;
  fallbacks.reserve(decision.fallbacks.size());
  for (const router::ModelPtr& model : decision.fallbacks) {
    fallbacks.push_back(model->id);
  }
  fmt::print("model       {}\n", decision.model->id);
  if (const std::string& effort = decision.terms.front().effort; !effort.empty()) {
    fmt::print("effort      {}\n", effort);
  }
  fmt::print("task        {} (confidence {:.2f})\n", task_name(decision.task), decision.confidence);
  fmt::print("difficulty  {:.2f}\n", decision.difficulty);
  fmt::print("reason      {}\n", decision.reason);
  fmt::print("fallbacks   {}\n", fallbacks.empty() ? "none" : join(fallbacks, ", "));
  fmt::print("providers   {}\n", providers.empty()
                                     ? "all assumed: the environment and the config have no key"
                                     : join(providers, ", "));
}

Result<router::Trials> stored_trials(const Invocation& call) {
  if (!is_installed(call)) {
    return router::Trials();
  }
  TRY(const std::unique_ptr<Database> database, open_catalogue_database(call));
  TRY(const std::vector<router::TrialRow> rows, router::read_trials(*database));
  return router::sum_of(rows);
}

Status explain_route(const Invocation& call) {
  TRY(const routing::Trial trial, read_trial(call));
  TRY(router::Query query, routing::to_query(trial));

  const router::RoutingTable table = router::read_routing_table(call.config);
  const router::Rows operator_rows = catalogue::read_operator_rows(call.config);
  const std::vector<std::string> providers = configured_providers(call.config);
  TRY_OK(routing_faults(call.config));
  TRY(const catalogue::StoredRows stored, read_stored_rows(call));
  TRY(router::Listing listing,
      catalogue::make_listing(stored, operator_rows, system_clock().now()));
  const router::Catalogue catalogue(std::move(listing));
  TRY_OK(router::check_model_names(table, catalogue));

  TRY(const router::Trials trials, stored_trials(call));
  query.trials = &trials;
  query.provider_configured = [&providers](const std::string& name) {
    return providers.empty() ||
           std::find(providers.begin(), providers.end(), name) != providers.end();
  };
  TRY(const router::Decision decision, router::Router(catalogue, table).choose(query));
  if (call.has("--json")) {
    fmt::print("{}\n", routing::to_json(decision).dump());
  } else {
    print_decision(decision, providers);
  }
  return {};
}

}  // namespace

Commands routing_commands() {
  return {{
      .path = "route",
      .summary = "Show which model `auto` would choose for a text, and why",
      .example = "sandgate route \"Why does this loop never end?\"",
      .options =
          {
              {.name = "TEXT",
               .help = "The prompt, or - to read it from standard input",
               .kind = Option::Kind::kRequired},
              {.name = "--model", .help = "auto (the default), auto-cheap or auto-best"},
              {.name = "--system", .help = "A system prompt"},
              {.name = "--after", .help = "The user's turn before this one"},
              {.name = "--needs", .help = "Any of vision,pdf,tools,structured_output"},
              {.name = "--json", .help = "Print JSON", .kind = Option::Kind::kFlag},
          },
      .run = explain_route,
  }};
}

}  // namespace sandgate::cli

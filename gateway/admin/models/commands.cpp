#include "gateway/admin/commands.h"

#include <fmt/core.h>

#include "common/text.h"
#include "gateway/admin/models/feed.h"
#include "gateway/admin/models/stored_rows.h"

namespace sandgate::cli {
namespace {

using router::Model;
using router::Rows;

std::string describe_abilities(const Model& model) {
  const router::Capabilities& can = model.capabilities;
  const std::pair<std::string_view, bool> flags[] = {
      {router::name_of(model.kind), model.kind != router::ModelKind::kChat},
      {"tools", can.tools},
      {"vision", can.vision},
      {"pdf", can.pdf},
      {"audio", can.audio},
      {"reasoning", can.reasoning},
      {"structured_output", can.structured_output},
      {"deprecated", model.deprecated && !model.retired},
  };
  std::vector<std::string> names;
  for (const auto& [name, has] : flags) {
    if (has) {
      names.emplace_back(name);
    }
  }
  if (!model.retires.empty()) {
    names.push_back(fmt::format("({} {})", model.retired ? "retired" : "retires", model.retires));
  }
  return join(names, " ");
}

Status list_models(const Invocation& call) {
  const Rows operator_rows = catalogue::read_operator_rows(call.config);
  TRY(const catalogue::StoredRows stored, read_stored_rows(call));
  TRY(const router::Listing listing,
      catalogue::make_listing(stored, operator_rows, system_clock().now()));
  const std::string filter = call.value("FILTER");
  constexpr std::string_view kLine = "{:<52} {:>8} {:>8} {:>8}  {}\n";
  fmt::print(kLine, "MODEL", "INPUT", "OUTPUT", "CONTEXT", "(dollars per million tokens)");
  for (const Model& model : listing.models) {
    if (model.id.contains(filter)) {
      fmt::print(kLine, model.id, format_credits(model.price.rates.input),
                 format_credits(model.price.rates.output), model.context_tokens,
                 describe_abilities(model));
    }
  }
  for (const auto& [alias, id] : router::Catalogue(listing).aliases()) {
    if (alias.contains(filter) || id.contains(filter)) {
      fmt::print("{} is an alias of {}\n", alias, id);
    }
  }
  for (const auto& [id, why] : listing.refused) {
    fmt::print("{} is not served: {}\n", id, why);
  }
  return {};
}

std::string describe_rates(const Rates& rates) {
  return fmt::format("{}/{}", format_credits(rates.input), format_credits(rates.output));
}

std::string describe_tiers(const PriceCard& price) {
  std::vector<std::string> tiers;
  tiers.reserve(price.tiers.size());
  for (const PriceTier& tier : price.tiers) {
    tiers.push_back(fmt::format("{} (cached {}) above {}", describe_rates(tier.rates),
                                format_credits(tier.rates.cache_read), tier.above_input_tokens));
  }
  return tiers.empty() ? "none" : join(tiers, " and ");
}

std::string describe_change(const Model& before, const Model& after) {
  constexpr std::pair<std::string_view, NanoCredits Rates::*> kRates[] = {
      {"input", &Rates::input},
      {"output", &Rates::output},
      {"cache_read", &Rates::cache_read},
      {"cache_write", &Rates::cache_write},
      {"cache_write_1h", &Rates::cache_write_1h},
  };
  std::vector<std::string> changes;
  for (const auto& [name, rate] : kRates) {
    if (before.price.rates.*rate != after.price.rates.*rate) {
      changes.push_back(fmt::format("{} {} -> {}", name, format_credits(before.price.rates.*rate),
                                    format_credits(after.price.rates.*rate)));
    }
  }
  if (before.price.tiers != after.price.tiers) {
    changes.push_back(
        fmt::format("tiers {} -> {}", describe_tiers(before.price), describe_tiers(after.price)));
  }
  if (before.deprecated != after.deprecated) {
    changes.emplace_back("now deprecated");
  }
  return join(changes, ", ");
}

void print_comparison(const catalogue::Comparison& comparison, const Rows& operator_rows) {
  std::size_t added = 0;
  for (const auto& [before, after, fields] : comparison.changes) {
    const std::string_view remark =
        operator_rows.models.contains(after.id) ? " (your config's fields still apply)" : "";
    if (before) {
      fmt::print("changed  {}: {}{}\n", after.id, describe_change(*before, after), remark);
    } else {
      fmt::print("new      {}: {}{}\n", after.id, describe_rates(after.price.rates), remark);
      ++added;
    }
  }
  for (const std::string& skipped : comparison.skipped) {
    fmt::print("skipped  {}\n", skipped);
  }
  fmt::print("{} changed, {} new, {} unchanged, {} skipped.\n", comparison.changes.size() - added,
             added, comparison.unchanged, comparison.skipped.size());
}

Status update_models(const Invocation& call) {
  const UnixMillis now = system_clock().now();
  const std::string source =
      call.has("SOURCE") ? call.value("SOURCE") : catalogue::FeedSettings::read(call.config).source;
  TRY(const Json exported, catalogue::read_feed(source));
  TRY(const catalogue::StoredRows stored, read_stored_rows(call));
  TRY(const auto comparison,
      catalogue::compare_with_export(catalogue::listed_rows(stored.feed), exported, now));
  const Rows config_rows = catalogue::read_operator_rows(call.config);
  print_comparison(comparison, config_rows);
  if (!call.has("--force")) {
    TRY_OK(catalogue::check_plausible(comparison, stored, config_rows));
  }
  if (call.has("--dry-run")) {
    fmt::print("Nothing was saved.\n");
    return {};
  }
  TRY(const std::unique_ptr<Database> database, open_catalogue_database(call));
  TRY_OK(catalogue::save_changes(catalogue::CatalogueStore(*database), stored, comparison, now));
  fmt::print("{}\n", comparison.changes.empty()
                         ? "Nothing was saved."
                         : "Saved. Running servers take it up within seconds.");
  return {};
}

Status reset_models(const Invocation& call) {
  TRY(const std::unique_ptr<Database> database, open_catalogue_database(call));
  TRY_OK(catalogue::CatalogueStore(*database).remove_feed());
  fmt::print("The built-in prices are back, until the next refresh.\n");
  return {};
}

}  // namespace

Commands catalogue_commands() {
  return {
      {.path = "models list",
       .summary = "List the models of the catalogue, with their prices and capabilities",
       .example = "sandgate models list claude",
       .options = {{.name = "FILTER", .help = "Only ids that contain this text"}},
       .run = list_models},
      {.path = "models update",
       .summary = "Take prices and new models from a models.dev export, and show what changes",
       .example = "sandgate models update https://models.dev/api.json",
       .options = {{.name = "SOURCE", .help = "A file or URL (default: catalogue.source)"},
                   {.name = "--force",
                    .help = "Take tenfold changes too",
                    .kind = Option::Kind::kFlag},
                   {.name = "--dry-run", .help = "Save nothing", .kind = Option::Kind::kFlag}},
       .run = update_models},
      {.path = "models reset",
       .summary = "Undo all updates and refreshes. What admins and the config have set stays",
       .example = "sandgate models reset",
       .run = reset_models},
  };
}

}  // namespace sandgate::cli

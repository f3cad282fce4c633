#include "gateway/admin/commands.h"

#include <fmt/core.h>

#include "common/fd.h"
#include "common/text.h"
#include "common/url.h"
#include "gateway/http/client/blocking_client.h"
#include "router/sources/models_dev.h"
#include "router/sources/sources.h"

namespace sandgate::cli {
namespace {

using router::Model;
using router::Rows;

constexpr std::size_t kMaxExportBytes = 64 * kMiB;
constexpr Millis kDownloadTimeout = 2 * kMinute;
constexpr int kMaxRedirects = 5;
constexpr int kFirstErrorStatus = 400;

std::string describe_abilities(const Model& model) {
  const router::Capabilities& can = model.capabilities;
  const std::pair<std::string_view, bool> flags[] = {
      {"embedding", model.kind == router::ModelKind::kEmbedding},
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
  TRY(const router::Listing listing,
      catalogue::load_listing(call.data_folder, operator_rows, system_clock().now()));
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

Failure download_failed(std::string_view cause) {
  return fail(Code::kUpstream, fmt::format("The export could not be fetched: {}", cause));
}

Result<std::string> download(const std::string& url) {
  http::BlockingClient client;
  Result<http::WholeReply> reply = client.send({.url = url,
                                                .headers = {"User-Agent: sandgate"},
                                                .timeout = kDownloadTimeout,
                                                .max_reply_bytes = kMaxExportBytes,
                                                .accepts_compression = true,
                                                .max_redirects = kMaxRedirects,
                                                .wants_detailed_errors = true});
  if (!reply && reply.error().code == Code::kTooLarge) {
    return fail(Code::kTooLarge,
                fmt::format("The export is larger than {} MiB.", kMaxExportBytes / kMiB));
  }
  if (!reply) {
    return download_failed(reply.error().message);
  }
  if (reply->status >= kFirstErrorStatus) {
    return download_failed(fmt::format("The requested URL returned error: {}", reply->status));
  }
  return std::move(reply->body);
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

Result<Json> read_export(const std::string& source) {
  TRY(const std::string text,
      is_web_url(source) ? download(source) : read_file(source, kMaxExportBytes));
  Result<Json> exported = Json::parse(text);
  if (!exported) {
    return fail(Code::kInvalid, "This is no models.dev export: " + exported.error().message);
  }
  return exported;
}

Status update_models(const Invocation& call) {
  const UnixMillis now = system_clock().now();
  TRY(const Json exported, read_export(call.value("SOURCE")));
  TRY(Rows update, catalogue::read_saved_update(call.data_folder));
  TRY(const auto comparison,
      catalogue::compare_with_export(catalogue::listed_rows(update), exported, now));
  print_comparison(comparison, catalogue::read_operator_rows(call.config));
  if (call.has("--dry-run") || comparison.changes.empty()) {
    fmt::print("Nothing was saved.\n");
    return {};
  }
  for (const catalogue::Change& change : comparison.changes) {
    update.overlay(change.after.id, change.fields);
  }
  TRY_OK(catalogue::save_update(call.data_folder, update, now));
  fmt::print("Saved in {}. A running server takes it up within seconds.\n",
             catalogue::update_path(call.data_folder));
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
       .options = {{.name = "SOURCE", .help = "A file or URL", .kind = Option::Kind::kRequired},
                   {.name = "--dry-run", .help = "Save nothing", .kind = Option::Kind::kFlag}},
       .run = update_models},
  };
}

}  // namespace sandgate::cli

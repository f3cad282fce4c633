// GET /v1/models, in OpenAI's shape and in Anthropic's.
#include "gateway/api/dialect/routes.h"

#include <algorithm>

#include "common/text.h"
#include "gateway/pipeline/allowed_models.h"
#include "gateway/providers/calls/upstream.h"
#include "router/router.h"

namespace sandgate::api {
namespace {

constexpr std::string_view kDemo = "demo";
constexpr std::string_view kAgentSuffix = ":agent";
constexpr std::int64_t kMaxPageSize = 1000;

// One of the gateway's own names has no model, and so no fixed price or limits.
struct Entry {
  std::string id;
  router::ModelPtr model;
};

// What one caller can use.
class Offer {
 public:
  Offer(const ModelSources& models, const Caller& caller)
      : catalogue_(models.catalogue),
        is_configured_(
            [&](std::string_view provider) { return models.upstream.is_configured(provider); }),
        allowed_(caller.allowed_models, catalogue_, is_configured_) {}

  [[nodiscard]] std::vector<Entry> list() const {
    std::vector<Entry> entries;
    bool can_route = false;
    for (router::ModelPtr& model : catalogue_.models()) {
      if (!model->retired && is_configured_(model->provider) && allowed_.contains(model->id)) {
        can_route = can_route || model->kind == router::ModelKind::kChat;
        entries.push_back({model->id, model});
      }
    }
    if (can_route) {
      entries.insert(entries.begin(), {Entry{"auto"}, Entry{"auto-cheap"}, Entry{"auto-best"}});
    }
    if (allowed_.contains(kDemo)) {
      entries.push_back({std::string(kDemo)});
    }
    return entries;
  }

  [[nodiscard]] Result<Entry> find(std::string_view name) const {
    if (name.ends_with(kAgentSuffix)) {
      name.remove_suffix(kAgentSuffix.size());
    }
    if (name != kDemo && !router::parse_mode(name)) {
      TRY(const router::ModelPtr model, catalogue_.resolve(name, is_configured_));
      if (model->price.provisional) {
        return Failure(catalogue_.not_known(name, is_configured_));  // It would only be tried.
      }
      if (model->retired && allowed_.contains(model->id)) {
        return Entry{model->id, model};
      }
      return find_listed(model->id);
    }
    return find_listed(name);
  }

 private:
  [[nodiscard]] Result<Entry> find_listed(std::string_view id) const {
    for (Entry& entry : list()) {
      if (entry.id == id) {
        return std::move(entry);
      }
    }
    return fail(Code::kNotFound, "This key cannot use the model " + std::string(id) + ".",
                "model_not_found");
  }

  const router::Catalogue& catalogue_;
  router::IsConfigured is_configured_;
  pipeline::AllowedModels allowed_;
};

Json rates_json(const Rates& rates, const credits::Tariff& tariff) {
  const auto price = [&](NanoCredits rate) {
    return format_credits(tariff.of_reported(rate).amount);
  };
  return Json::object({{"input", price(rates.input)},
                       {"cache_read", price(rates.cache_read)},
                       {"cache_write", price(rates.cache_write)},
                       {"cache_write_1h", price(rates.cache_write_1h)},
                       {"output", price(rates.output)}});
}

// In credits, with the operator's markup.
Json pricing_json(const PriceCard& card, const credits::Tariff& tariff) {
  Json pricing = rates_json(card.rates, tariff);
  pricing.set("per_tokens", 1'000'000);
  for (const PriceTier& tier : card.tiers) {
    pricing.slot("tiers")
        .push(rates_json(tier.rates, tariff))
        .set("above_input_tokens", tier.above_input_tokens);
  }
  const std::pair<std::string_view, NanoCredits> further[] = {
      {"input_audio", card.media.input_audio},
      {"input_image", card.media.input_image},
      {"output_audio", card.media.output_audio},
      {"output_image", card.media.output_image},
      {"per_search", card.units.web_search},
      {"per_fetch", card.units.web_fetch},
      {"per_image", card.units.image},
      {"per_minute", card.units.audio_minute},
      {"per_million_characters", card.units.million_characters}};
  for (const auto& [name, price] : further) {
    if (price > 0) {
      pricing.set(name, format_credits(tariff.of_reported(price).amount));
    }
  }
  for (std::size_t tier = 1; tier < kServiceTierNames.size(); ++tier) {
    if (const std::int64_t factor = card.service_ppm.at(tier); factor > 0) {
      pricing.slot("service_tiers")
          .set(kServiceTierNames.at(tier), static_cast<double>(factor) / credits::kPartsPerMillion);
    }
  }
  if (card.off_peak) {
    pricing.set("off_peak_multiplier",
                static_cast<double>(card.off_peak->multiplier_ppm) / credits::kPartsPerMillion);
  }
  return pricing;
}

Json features_json(const router::Capabilities& can) {
  return Json::object({{"tools", can.tools},
                       {"vision", can.vision},
                       {"pdf", can.pdf},
                       {"audio", can.audio},
                       {"reasoning", can.reasoning},
                       {"structured_output", can.structured_output},
                       {"web_search", can.web_search},
                       {"web_fetch", can.web_fetch},
                       {"image_generation", can.image_generation},
                       {"tool_search", can.tool_search}});
}

Json support(bool is_supported) { return Json::object({{"supported", is_supported}}); }

Json anthropic_capabilities(const router::Model& model) {
  const router::Capabilities& can = model.capabilities;
  Json server_tools = support(can.tools);
  server_tools.set("code_execution", support(can.tools));
  server_tools.set("web_search", support(can.web_search));
  Json effort = support(can.reasoning);
  for (const char* level : {"low", "medium", "high", "max"}) {
    effort.set(level, support(can.reasoning));
  }
  Json thinking = support(can.reasoning);
  thinking.set(
      "types",
      Json::object({{"adaptive", support(can.reasoning)},
                    {"enabled", support(can.reasoning)},
                    {"disabled", support(!model.quirks.always_thinks)},
                    {"between_tools", support(model.quirks.has("thinking_off_between_tools"))}}));
  return Json::object({{"async_tools", support(false)},
                       {"batch", support(false)},
                       {"citations", support(false)},
                       {"context_management", support(false)},
                       {"code_execution", support(can.tools)},
                       {"server_tools", std::move(server_tools)},
                       {"tools", support(can.tools)},
                       {"image_input", support(can.vision)},
                       {"pdf_input", support(can.pdf)},
                       {"structured_outputs", support(can.structured_output)},
                       {"effort", std::move(effort)},
                       {"thinking", std::move(thinking)}});
}

UnixMillis release_time(const Entry& entry) {
  return entry.model ? parse_time(entry.model->released).value_or(0) : 0;
}

std::string_view lifecycle_of(const Entry& entry) {
  if (entry.model && entry.model->retired) {
    return "retired";
  }
  const bool is_leaving = entry.model && (entry.model->deprecated || !entry.model->retires.empty());
  return is_leaving ? "deprecated" : "active";
}

Json retirement_of(const router::Model& model) {
  const std::optional<UnixMillis> time = parse_time(model.retires);
  return time ? Json(format_time(*time)) : Json();
}

void add_kind_and_pricing(Json& json, const Entry& entry, const credits::Tariff& tariff) {
  json.set("kind", name_of(entry.model ? entry.model->kind : router::ModelKind::kChat));
  json.set("pricing", entry.model ? pricing_json(entry.model->price, tariff) : Json());
}

Json openai_entry(const Entry& entry, const credits::Tariff& tariff) {
  Json json = Json::object({{"id", entry.id},
                            {"object", "model"},
                            {"created", release_time(entry) / kSecond},
                            {"owned_by", entry.model ? entry.model->provider : "sandgate"}});
  add_kind_and_pricing(json, entry, tariff);
  if (const router::ModelPtr& model = entry.model) {
    json.set("context_length", model->context_tokens);
    json.set("max_output_tokens", model->max_output_tokens);
    json.set("capabilities", features_json(model->capabilities));
    json.set("deprecated", model->deprecated);
    json.set("lifecycle", lifecycle_of(entry));
    json.set("retires_at", retirement_of(*model));
  }
  return json;
}

Json anthropic_entry(const Entry& entry, const credits::Tariff& tariff) {
  Json json = Json::object({{"type", "model"},
                            {"id", entry.id},
                            {"display_name", entry.id},
                            {"created_at", format_time(release_time(entry))},
                            {"lifecycle", lifecycle_of(entry)}});
  add_kind_and_pricing(json, entry, tariff);
  if (const router::ModelPtr& model = entry.model) {
    json.set("max_input_tokens", model->max_input_tokens);
    json.set("max_tokens", model->max_output_tokens);
    json.set("retires_at", retirement_of(*model));
    json.set("capabilities", anthropic_capabilities(*model));
  }
  return json;
}

struct Page {
  std::size_t begin = 0;
  std::size_t end = 0;
  bool has_more = false;
};

Result<std::size_t> position_of(const std::vector<Entry>& entries, const std::string& id,
                                std::string_view field) {
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](const Entry& entry) { return entry.id == id; });
  if (found == entries.end()) {
    return invalid_field(field, "is not the id of a listed model");
  }
  return found - entries.begin();
}

Result<Page> choose_page(const std::vector<Entry>& entries, const http::Exchange& exchange) {
  const std::string asked = exchange.query("limit");
  const std::int64_t limit = asked.empty() ? kMaxPageSize : parse_int(asked).value_or(0);
  if (limit < 1 || limit > kMaxPageSize) {
    return invalid_field("limit", "must be a whole number from 1 to 1000");
  }
  const auto size = static_cast<std::size_t>(limit);
  Page page;
  if (const std::string before = exchange.query("before_id"); !before.empty()) {
    TRY(page.end, position_of(entries, before, "before_id"));
    page.begin = page.end - std::min(page.end, size);
    page.has_more = page.begin > 0;
    return page;
  }
  if (const std::string after = exchange.query("after_id"); !after.empty()) {
    TRY(page.begin, position_of(entries, after, "after_id"));
    ++page.begin;
  }
  page.end = std::min(entries.size(), page.begin + size);
  page.has_more = page.end < entries.size();
  return page;
}

Json anthropic_list(const std::vector<Entry>& entries, const Page& page,
                    const credits::Tariff& tariff) {
  Json data = Json::array();
  for (std::size_t index = page.begin; index < page.end; ++index) {
    data.push(anthropic_entry(entries[index], tariff));
  }
  const bool is_empty = page.begin == page.end;
  return Json::object({{"data", std::move(data)},
                       {"has_more", page.has_more},
                       {"first_id", is_empty ? Json() : Json(entries[page.begin].id)},
                       {"last_id", is_empty ? Json() : Json(entries[page.end - 1].id)}});
}

bool is_anthropic_client(const http::Exchange& exchange) {
  return !exchange.header("anthropic-version").empty();
}

Status list_models(const ModelSources& models, http::Exchange& exchange) {
  const std::vector<Entry> entries = Offer(models, exchange.caller()).list();
  const credits::Tariff& tariff = models.tariff;
  if (is_anthropic_client(exchange)) {
    TRY(const Page page, choose_page(entries, exchange));
    exchange.send_json(anthropic_list(entries, page, tariff));
    return {};
  }
  Json data = Json::array();
  for (const Entry& entry : entries) {
    data.push(openai_entry(entry, tariff));
  }
  exchange.send_json(Json::object({{"object", "list"}, {"data", std::move(data)}}));
  return {};
}

Status get_model(const ModelSources& models, http::Exchange& exchange) {
  TRY(const Entry entry, Offer(models, exchange.caller()).find(exchange.parameter("id")));
  const credits::Tariff& tariff = models.tariff;
  exchange.send_json(is_anthropic_client(exchange) ? anthropic_entry(entry, tariff)
                                                   : openai_entry(entry, tariff));
  return {};
}

}  // namespace

void add_model_routes(const ModelSources& models, http::Routes& routes) {
  routes.add({"GET", "/v1/models", http::Access::kUser,
              "List the models that this key can use, with prices and capabilities",
              [models](http::Exchange& exchange) { return list_models(models, exchange); }});
  routes.add({"GET", "/v1/models/{id...}", http::Access::kUser, "Describe one model",
              [models](http::Exchange& exchange) { return get_model(models, exchange); }});
}

}  // namespace sandgate::api

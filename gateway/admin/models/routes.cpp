#include "gateway/admin/models/routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "credits/provisional_charges.h"
#include "credits/records.h"
#include "router/routing_table.h"

namespace sandgate::catalogue {
namespace {

Json row_in(const router::Rows& rows, const std::string& id) {
  const auto row = rows.models.find(id);
  return row == rows.models.end() ? Json() : row->second;
}

Json model_json(const Parts& parts, const router::Model& model, const StoredRows& stored,
                const router::Rows& config_rows) {
  const char* source = "built_in";
  if (config_rows.models.contains(model.id)) {
    source = "config";
  } else if (stored.admin.models.contains(model.id)) {
    source = "admin";
  } else if (stored.feed.models.contains(model.id)) {
    source = "feed";
  }
  return Json::object({{"id", model.id},
                       {"kind", router::name_of(model.kind)},
                       {"input", format_credits(model.price.rates.input)},
                       {"output", format_credits(model.price.rates.output)},
                       {"context", model.context_tokens},
                       {"is_configured", parts.upstream.is_configured(model.provider)},
                       {"source", source},
                       {"admin_fields", row_in(stored.admin, model.id)}});
}

Status show_catalogue(const Parts& parts, http::Exchange& exchange) {
  CatalogueStore store = parts.models.store();
  TRY(const RefreshState state, store.state());
  TRY(const StoredRows stored, store.rows());
  TRY(const auto unpriced, credits::list_unpriced_models(parts.database));
  Json reply = Json::object(
      {{"refreshes", parts.upkeep.feed().refreshes},
       {"refreshed_at", state.refreshed_at > 0 ? Json(format_time(state.refreshed_at)) : Json()},
       {"problem", state.problem.empty() ? Json() : Json(state.problem)},
       {"unpriced", Json::array()},
       {"data", Json::array()}});
  for (const credits::UnpricedModel& model : unpriced) {
    reply.slot("unpriced").push(Json::object({{"id", model.id}, {"charges", model.charges}}));
  }
  const router::Rows config_rows = parts.models.config_rows();
  for (const router::ModelPtr& model : parts.models.catalogue().models()) {
    if (!model->retired) {
      reply.slot("data").push(model_json(parts, *model, stored, config_rows));
    }
  }
  exchange.send_json(reply);
  return {};
}

// With these rows, the server must still start, and serve the model unless its row was removed.
Status check_rows(const Parts& parts, const StoredRows& stored, const std::string& id) {
  TRY(router::Listing listing,
      make_listing(stored, parts.models.config_rows(), system_clock().now()));
  if (const auto why = listing.refused.find(id);
      why != listing.refused.end() && stored.admin.models.contains(id)) {
    return fail(Code::kInvalid, fmt::format("The model {} cannot be served: {}.", id, why->second));
  }
  return router::check_model_names(parts.router.table(), router::Catalogue(std::move(listing)));
}

Status check_provider(const Parts& parts, const std::string& id) {
  const std::string provider = id.substr(0, id.find('/'));
  const auto is_its = [&](const router::ModelPtr& model) { return model->provider == provider; };
  if (parts.upstream.is_configured(provider) ||
      std::ranges::any_of(parts.models.catalogue().models(), is_its)) {
    return {};
  }
  return invalid_field("id", "must begin with a provider's name, as in anthropic/claude-opus-6");
}

// Null fields remove the admins' row.
Status change_row(const Parts& parts, http::Exchange& exchange, const Json& fields) {
  const std::string& id = exchange.parameter("id");
  CatalogueStore store = parts.models.store();
  TRY(StoredRows stored, store.rows());
  if (stored.admin.models.erase(id) == 0 && fields.is_null()) {
    return fail(Code::kNotFound, "No admin has added or priced this model.", "model_not_found");
  }
  if (!fields.is_null()) {
    stored.admin.models[id] = fields;
  }
  TRY_OK(check_rows(parts, stored, id));
  const UnixMillis now = system_clock().now();
  TRY_OK(store.save_admin_row(id, fields, now, [&](Transaction& transaction) {
    return credits::append_audit(transaction, now, credits::Actor::of(exchange.caller()),
                                 fields.is_null() ? "model.reset" : "model.set", id, fields);
  }));
  TRY_OK(parts.upkeep.apply());
  return show_catalogue(parts, exchange);
}

Status put_model(const Parts& parts, http::Exchange& exchange) {
  TRY(const Json fields, exchange.read_json());
  if (fields.members().empty()) {
    return fail(Code::kInvalid, R"(Send the model's fields, such as {"input": 3, "output": 15}.)");
  }
  TRY_OK(check_provider(parts, exchange.parameter("id")));
  return change_row(parts, exchange, fields);
}

}  // namespace

void add_routes(const Parts& parts, http::Routes& routes) {
  constexpr auto kAdmin = http::Access::kAdmin;
  constexpr const char* kModel = "/admin/models/{id...}";
  routes.add({"GET", "/admin/models", kAdmin, "The catalogue, and the state of its refresh",
              [parts](http::Exchange& exchange) { return show_catalogue(parts, exchange); }});
  routes.add({"POST", "/admin/models/refresh", kAdmin, "Refresh the catalogue from the feed now",
              [parts](http::Exchange& exchange) -> Status {
                TRY_OK(parts.upkeep.refresh_now());
                return show_catalogue(parts, exchange);
              }});
  routes.add({"PUT", kModel, kAdmin, "Add a model, or set its prices and other fields",
              [parts](http::Exchange& exchange) { return put_model(parts, exchange); }});
  routes.add({"DELETE", kModel, kAdmin, "Remove what admins have set for a model",
              [parts](http::Exchange& exchange) { return change_row(parts, exchange, {}); }});
}

}  // namespace sandgate::catalogue

#include "gateway/admin/providers/routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/json_fields.h"
#include "common/text.h"
#include "gateway/providers/calls/key_test.h"

namespace sandgate::upstream {
namespace {

using http::Exchange;

Result<Provider*> named_provider(const AdminContext& context, const Exchange& exchange) {
  if (Provider* provider = context.providers.find(exchange.parameter("name"))) {
    return provider;
  }
  std::vector<std::string> names;
  for (const std::unique_ptr<Provider>& provider : context.providers.all()) {
    names.push_back(provider->name());
  }
  return fail(Code::kNotFound,
              fmt::format("There is no such provider. There are: {}.", join(names, ", ")),
              "provider_not_found");
}

Result<std::vector<std::string>> read_secrets(const JsonFields& fields) {
  TRY(const std::vector<std::string> given, fields.texts("keys"));
  if (given.empty() || given.size() > kMaxKeysPerSource) {
    return invalid_field("keys", fmt::format("must list 1 to {} keys", kMaxKeysPerSource));
  }
  std::vector<std::string> secrets;
  for (const std::string& text : given) {
    const std::string_view secret = trim(text);
    if (const std::string_view problem = key_problem(secret); !problem.empty()) {
      return invalid_field("keys", problem);
    }
    if (std::find(secrets.begin(), secrets.end(), secret) == secrets.end()) {
      secrets.emplace_back(secret);
    }
  }
  return secrets;
}

Status audit_and_reply(const AdminContext& context, Exchange& exchange, const Provider& provider,
                       std::string_view action, const Json& details) {
  TRY_OK(context.accounts.audit(credits::Actor::of(exchange.caller()), action, provider.name(),
                                details));
  exchange.send_json(provider.describe());
  return {};
}

Status list_providers(const AdminContext& context, Exchange& exchange) {
  Json data = Json::array();
  for (const std::unique_ptr<Provider>& provider : context.providers.all()) {
    data.push(provider->describe());
  }
  exchange.send_json(
      Json::object({{"data", std::move(data)}, {"has_more", false}, {"next", nullptr}}));
  return {};
}

Status show_provider(const AdminContext& context, Exchange& exchange) {
  TRY(const Provider* provider, named_provider(context, exchange));
  exchange.send_json(provider->describe());
  return {};
}

// On a copy of the provider, so that a failure leaves no mark on the one that serves.
Status try_new_keys(const AdminContext& context, Exchange& exchange, const Provider& provider,
                    const std::vector<std::string>& secrets) {
  ProviderSettings settings = provider.settings();
  settings.keys.clear();
  for (const std::string& secret : secrets) {
    settings.keys.push_back(
        {.id = std::to_string(settings.keys.size() + 1), .source = "admin", .secret = secret});
  }
  Provider trial(std::move(settings), context.policy);
  for (const CredentialPtr& credential : trial.credentials()) {
    if (exchange.client_left()) {
      return Failure(cancelled_setback().error);
    }
    if (const auto setback = test_key(context.transport, context.policy, trial, *credential)) {
      return fail(
          Code::kInvalid,
          fmt::format("Key {} of {} failed its test, so nothing was changed. {}",
                      credential->key.id, secrets.size(), setback->summary),
          setback->blame == Setback::Blame::kKey ? "new_key_rejected" : "new_key_unconfirmed");
    }
  }
  return {};
}

Status set_keys(const AdminContext& context, Exchange& exchange) {
  TRY(const Provider* provider, named_provider(context, exchange));
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"keys", "test_first"}));
  TRY(const std::vector<std::string> secrets, read_secrets(fields));
  TRY(const auto tests_first, fields.flag("test_first"));
  if (tests_first.value_or(false)) {
    TRY_OK(try_new_keys(context, exchange, *provider, secrets));
  }
  TRY_OK(context.keys.replace(provider->name(), secrets));
  return audit_and_reply(context, exchange, *provider, "provider_key.set",
                         Json::object({{"count", secrets.size()}}));
}

Status remove_keys(const AdminContext& context, Exchange& exchange) {
  TRY(const Provider* provider, named_provider(context, exchange));
  TRY_OK(context.keys.replace(provider->name(), {}));
  return audit_and_reply(context, exchange, *provider, "provider_key.remove", Json::object());
}

Status remove_key(const AdminContext& context, Exchange& exchange) {
  TRY(const Provider* provider, named_provider(context, exchange));
  const std::string& key_id = exchange.parameter("id");
  TRY_OK(context.keys.remove(provider->name(), key_id));
  return audit_and_reply(context, exchange, *provider, "provider_key.remove",
                         Json::object({{"key_id", key_id}}));
}

Json report_key_test(const AdminContext& context, Provider& provider,
                     const Credential& credential) {
  const Millis began = steady_ms();
  const std::optional<Setback> setback =
      test_key(context.transport, context.policy, provider, credential);
  return Json::object({{"id", credential.key.id.empty() ? Json() : Json(credential.key.id)},
                       {"ok", !setback},
                       {"code", setback ? Json(setback->error.reason) : Json()},
                       {"message", setback ? setback->summary : "The provider answered."},
                       {"latency_ms", steady_ms() - began}});
}

Status test_provider(const AdminContext& context, Exchange& exchange) {
  TRY(Provider* const provider, named_provider(context, exchange));
  Json results = Json::array();
  bool all_work = provider->is_configured();
  std::string message = fmt::format("The provider {} has no key.", provider->name());
  for (const CredentialPtr& credential : provider->credentials()) {
    if (exchange.client_left()) {
      return Failure(cancelled_setback().error);
    }
    const Json& result = results.push(report_key_test(context, *provider, *credential));
    if (all_work) {
      all_work = result["ok"].as_bool();
      message = result["message"].as_string();
    }
  }
  exchange.send_json(
      Json::object({{"ok", all_work}, {"message", message}, {"keys", std::move(results)}}));
  return {};
}

}  // namespace

void add_admin_routes(http::Routes& routes, const AdminContext& context) {
  const auto add = [&](const char* method, const char* pattern, const char* summary,
                       Status (*handle)(const AdminContext&, Exchange&)) {
    routes.add(
        {.method = method,
         .pattern = pattern,
         .access = http::Access::kAdmin,
         .summary = summary,
         .handler = [context, handle](Exchange& exchange) { return handle(context, exchange); }});
  };
  add("GET", "/admin/providers", "List the providers with their health", list_providers);
  add("GET", "/admin/providers/{name}", "Show one provider", show_provider);
  add("PUT", "/admin/providers/{name}/keys", "Replace a provider's stored keys", set_keys);
  add("DELETE", "/admin/providers/{name}/keys", "Remove a provider's stored keys", remove_keys);
  add("DELETE", "/admin/providers/{name}/keys/{id}", "Remove one stored key", remove_key);
  add("POST", "/admin/providers/{name}/test", "Try each key with a free call", test_provider);
}

}  // namespace sandgate::upstream

// Azure's Foundry, which serves OpenAI's models and Claude under the names of deployments.
#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "common/url.h"
#include "gateway/http/client/transport.h"
#include "gateway/providers/clouds/cloud.h"
#include "gateway/providers/clouds/hosted_body.h"

namespace sandgate::providers {
namespace {

constexpr std::string_view kAzureResource = "https://cognitiveservices.azure.com";
// Images and audio are not in the API without versions yet.
constexpr std::string_view kMediaApiVersion = "2025-04-01-preview";

Result<Grant> sign_in_as_application(http::BlockingClient& client) {
  std::string authority = environment_or("AZURE_AUTHORITY_HOST", "login.microsoftonline.com");
  if (!is_web_url(authority)) {
    authority.insert(0, "https://");
  }
  const std::string url =
      fmt::format("{}{}{}/oauth2/v2.0/token", authority, authority.ends_with('/') ? "" : "/",
                  percent_encode(environment("AZURE_TENANT_ID")));
  std::string form = form_of({{"grant_type", "client_credentials"},
                              {"client_id", environment("AZURE_CLIENT_ID")},
                              {"scope", fmt::format("{}/.default", kAzureResource)}});
  if (const std::string secret = environment("AZURE_CLIENT_SECRET"); !secret.empty()) {
    form += "&" + form_of({{"client_secret", secret}});
  } else {
    TRY(const std::string token, read_token_file(environment("AZURE_FEDERATED_TOKEN_FILE")));
    form += "&" + form_of({{"client_assertion_type",
                            "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
                           {"client_assertion", token}});
  }
  TRY(const Json reply, post_form(client, url, form));
  return read_oauth_grant(reply);
}

Result<Grant> sign_in_as_azure_machine(http::BlockingClient& client) {
  // App Service and Container Apps name their own service. A virtual machine has a fixed one.
  std::string url = environment("IDENTITY_ENDPOINT");
  std::string header = "X-IDENTITY-HEADER: " + environment("IDENTITY_HEADER");
  if (url.empty()) {
    url = environment_or("AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://169.254.169.254") +
          "/metadata/identity/oauth2/token";
    header = "Metadata: true";
  }
  url += "?" + form_of({{"api-version", "2019-08-01"}, {"resource", kAzureResource}});
  if (const std::string identity = environment("AZURE_CLIENT_ID"); !identity.empty()) {
    url += "&" + form_of({{"client_id", identity}});
  }
  TRY(const Json reply, ask_machine(client, url, {header}));
  return read_oauth_grant(reply);
}

std::unique_ptr<SignIn> azure_sign_in(const ConfigSection& table) {
  if (uses_machine_identity(table)) {
    return std::make_unique<SignIn>(sign_in_as_azure_machine);
  }
  const bool has_proof = !environment("AZURE_CLIENT_SECRET").empty() ||
                         !environment("AZURE_FEDERATED_TOKEN_FILE").empty();
  if (has_proof &&
      (environment("AZURE_TENANT_ID").empty() || environment("AZURE_CLIENT_ID").empty())) {
    table.reject("endpoint", "needs AZURE_TENANT_ID and AZURE_CLIENT_ID to sign in with Entra ID");
  }
  return has_proof ? std::make_unique<SignIn>(sign_in_as_application) : nullptr;
}

// The portal shows the endpoint with one of several paths behind it.
std::string azure_root(const ConfigSection& table) {
  const std::string endpoint(trim(table.text("endpoint")));
  const std::size_t path = endpoint.find('/', endpoint.find("//") + 2);
  std::size_t end = endpoint.size();
  for (const std::string_view shown : {"/openai", "/anthropic", "/api/projects", "/models"}) {
    end = std::min(end, endpoint.find(shown, path));
  }
  Result<http::Endpoint> root = http::Endpoint::parse(endpoint.substr(0, end));
  if (!root) {
    table.reject("endpoint", root.error().message);
    return "https://invalid";
  }
  return std::move(root->base_url);
}

class Azure final : public Cloud {
 public:
  explicit Azure(const ConfigSection& table)
      : Cloud({.name = "azure",
               .adapter = vendor_of("openai").adapter,
               .base_url = azure_root(table),
               .key_variable = "AZURE_OPENAI_API_KEY",
               .probe = {.path = "/openai/v1/models"}},
              azure_sign_in(table)),
        deployments_(table, "deployments") {}

  [[nodiscard]] bool offers(const router::Model& model) const override {
    return deployments_.empty() || deployments_.find(model);
  }

  [[nodiscard]] Result<WireRequest> address(WireRequest request, const router::Model& model,
                                            bool /*is_stream*/) const override {
    const std::string deployment = deployments_.find(model).value_or(model.upstream_id);
    if (request.path.starts_with("/images/") || request.path.starts_with("/audio/")) {
      request.path = fmt::format("/openai/deployments/{}{}?api-version={}",
                                 percent_encode(deployment), request.path, kMediaApiVersion);
      return request;
    }
    request.path.insert(0, model.family == "claude" ? "/anthropic" : "/openai/v1");
    if (deployment != model.upstream_id) {
      TRY_OK(edit_body(request, {{"model", Json(deployment)}}));
    }
    return request;
  }

 private:
  // OpenAI's routes read the first, and Claude's the second.
  [[nodiscard]] std::vector<std::string> key_headers(const std::string& key) const override {
    return {"api-key: " + key, "x-api-key: " + key};
  }

  ModelNames deployments_;
};

}  // namespace

std::shared_ptr<Cloud> read_azure(const ConfigSection& table) {
  return std::make_shared<Azure>(table);
}

}  // namespace sandgate::providers

#include "gateway/providers/clouds/cloud.h"

#include <fmt/core.h>

#include "common/text.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::providers {
namespace {

constexpr int kCloudForbidden = 403;

// A cloud grants models one by one, so these say nothing against the operator's sign-in.
constexpr std::string_view kModelIsBarred[] = {
    "deploymentnotfound",
    "the provided model identifier is invalid",
    "invocation of model id",
    "model use case details have not been submitted",
    "this model version has reached the end of its life",
    "you don't have access to the model",
    "access denied. this model is marked",
    "model access is denied",
    "publisher model",
};

bool is_about_one_model(int http_status, const Json& body) {
  const Json& first = body.is_array() ? body.at(0) : body;
  const Json& error = first.has("error") ? first["error"] : first;
  const std::string code = to_lower(error["code"].as_string());
  const std::string message = to_lower(error["message"].as_string());
  for (const std::string_view opening : kModelIsBarred) {
    if (code == opening || message.starts_with(opening)) {
      return true;
    }
  }
  return http_status == kCloudForbidden && message.contains("is not authorized to perform");
}

}  // namespace

Result<std::vector<std::string>> Cloud::authorize(const WireRequest& request,
                                                  std::string_view base_url,
                                                  const std::string& key) {
  if (!key.empty()) {
    return key_headers(key);
  }
  CHECK_INVARIANT(sign_in_ != nullptr);
  TRY(const Grant grant, sign_in_->grant());
  return grant_headers(grant, request, base_url);
}

void Cloud::forget_grant() {
  if (sign_in_) {
    sign_in_->forget();
  }
}

ProviderFault Cloud::decode_error(int http_status, std::string_view body) const {
  const Json parsed = Json::parse(body).value_or(Json());
  if (is_about_one_model(http_status, parsed)) {
    // The cloud's own words name the operator's account.
    return {.kind = ProviderFault::Kind::kUnknownModel, .message = std::string(kModelIsUnknown)};
  }
  return classify_error(http_status, parsed);
}

std::vector<std::string> Cloud::key_headers(const std::string& key) const {
  return {vendor_.key_header_start + key};
}

std::vector<std::string> Cloud::grant_headers(const Grant& grant, const WireRequest& /*request*/,
                                              std::string_view /*base_url*/) const {
  return {"Authorization: Bearer " + grant.token};
}

std::shared_ptr<Cloud> read_cloud(std::string_view name, const ConfigSection& table) {
  if (name == "azure" && table.has("endpoint")) {
    return read_azure(table);
  }
  if (name == "bedrock" && table.has("region")) {
    return read_bedrock(table);
  }
  return name == "vertex" && table.has("project") ? read_vertex(table) : nullptr;
}

std::string read_place(const ConfigSection& table, std::string_view key, std::string fallback) {
  std::string place = to_lower(trim(table.text(key, std::move(fallback))));
  if (place.empty() ||
      place.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    table.reject(key, "must be a name of letters, digits and -");
  }
  return place;
}

bool uses_machine_identity(const ConfigSection& table) {
  return table.flag("machine_identity", false);
}

ModelNames::ModelNames(const ConfigSection& table, std::string_view key) : names_(table.raw(key)) {
  if (!names_.is_null() && !names_.is_object()) {
    table.reject(key, R"(must be a table, such as { "claude-haiku-4-5" = "its name there" })");
  }
  for (const auto& [model, name] : names_.members()) {
    if (name.as_string().empty()) {
      table.reject(key,
                   fmt::format("must give {} a name; put an id that has a dot in quotes", model));
    }
  }
}

std::optional<std::string> ModelNames::find(const router::Model& model) const {
  const std::string& name = names_[model.upstream_id].as_string();
  return name.empty() ? std::nullopt : std::optional(name);
}

Failure route_not_served(const router::Model& model) {
  return fail(Code::kInvalid,
              fmt::format("The provider {} does not serve this kind of request.", model.provider),
              std::string(kUnsupportedFeature));
}

}  // namespace sandgate::providers

#include "gateway/web/sign_in_settings.h"

#include <algorithm>
#include <array>

#include "common/json_fields.h"
#include "common/text.h"
#include "credits/amount.h"
#include "gateway/http/client/transport.h"

namespace sandgate::web {
namespace {

// These names are stored.
constexpr std::array<std::string_view, 3> kRoleNames = {"member", "manager", "admin"};

Result<SignOnRule> read_rule(const Json& table) {
  TRY(const JsonFields fields, JsonFields::of(table));
  TRY_OK(fields.allow_only({"group", "domain", "account", "role"}));
  SignOnRule rule;
  TRY(rule.group, fields.text("group"));
  TRY(const std::string domain, fields.text("domain"));
  rule.domain = to_lower(domain.starts_with('@') ? domain.substr(1) : domain);
  TRY(rule.account, fields.required_text("account"));
  TRY(const std::string role, fields.text("role", "member"));
  const auto* known = std::ranges::find(kRoleNames, role);
  if (known == kRoleNames.end()) {
    return invalid_field("role", "must be member, manager or admin");
  }
  rule.role = static_cast<Role>(known - kRoleNames.begin());
  if (rule.group.empty() == rule.domain.empty()) {
    return invalid_field("group", "or `domain` is required, and not both");
  }
  return rule;
}

std::optional<OidcSettings> read_oidc(const ConfigSection& section) {
  OidcSettings s{.issuer = section.text("issuer"),
                 .client_id = section.text("client_id"),
                 .client_secret = section.text("client_secret"),
                 .label = section.text("label"),
                 .scopes = join(section.texts("scopes", {"openid", "email", "profile"}), " "),
                 .groups_claim = section.text("groups_claim", "groups")};
  s.session_lifetime = section.seconds("session_lifetime_s", s.session_lifetime);
  if (const std::string secret = environment("SANDGATE_OIDC_CLIENT_SECRET"); !secret.empty()) {
    s.client_secret = trim(secret);
  }
  for (const Json& table : section.raw("rules").items()) {
    if (Result<SignOnRule> rule = read_rule(table)) {
      s.rules.push_back(std::move(*rule));
    } else {
      section.reject("rules", "has a rule in which " + rule.error().message);
    }
  }
  if (s.issuer.empty() && s.client_id.empty() && s.rules.empty()) {
    return std::nullopt;
  }
  if (!is_safe_for_secrets(s.issuer)) {
    section.reject("issuer", "must be a URL that starts with https://");
  }
  if (s.client_id.empty()) {
    section.reject("client_id", "is required");
  }
  if (section.raw("rules").items().empty()) {
    section.reject("rules", "must say which groups or domains may sign in");
  }
  return s;
}

}  // namespace

std::string_view name_of(Role role) { return kRoleNames.at(static_cast<std::size_t>(role)); }

bool is_safe_for_secrets(const std::string& url) {
  const Result<http::Endpoint> endpoint = http::Endpoint::parse(url.substr(0, url.find('?')));
  return endpoint && (url.starts_with("https://") || endpoint->is_loopback);
}

SignInSettings SignInSettings::read(const ConfigSection& web) {
  SignInSettings s;
  s.session_lifetime = web.seconds("session_lifetime_s", s.session_lifetime);
  s.takes_passwords = web.flag("passwords", s.takes_passwords);
  s.takes_sign_ups = web.flag("sign_up", s.takes_sign_ups);
  s.sign_up_credit = credits::read_amount(web, "sign_up_credit", s.sign_up_credit);
  s.oidc = read_oidc(web.section("oidc"));
  if (!s.takes_passwords && (!s.oidc || s.takes_sign_ups)) {
    web.reject("passwords", "can be off only with [web.oidc], and without `sign_up`");
  }
  return s;
}

}  // namespace sandgate::web

// The ways in: the [web] and [web.oidc] sections. config/sandgate.toml explains each setting.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/config.h"
#include "common/pricing.h"

namespace sandgate::web {

// From the lowest to the highest.
enum class Role : std::uint8_t { kMember, kManager, kAdmin };
std::string_view name_of(Role role);

// It has a group or a domain.
struct SignOnRule {
  std::string group;
  std::string domain;
  std::string account;
  Role role = Role::kMember;
};

struct OidcSettings {
  std::string issuer;
  std::string client_id;
  std::string client_secret;
  std::string label;
  std::string scopes;
  std::string groups_claim;
  Millis session_lifetime = kDay;
  std::vector<SignOnRule> rules;
};

struct SignInSettings {
  static SignInSettings read(const ConfigSection& web);

  Millis session_lifetime = 30 * kDay;
  bool takes_passwords = true;
  bool takes_sign_ups = false;
  NanoCredits sign_up_credit = 0;
  std::optional<OidcSettings> oidc;
};

// True for https, and for http on this machine.
bool is_safe_for_secrets(const std::string& url);

}  // namespace sandgate::web

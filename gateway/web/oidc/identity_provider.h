// The client's side of OpenID Connect's code flow, with PKCE. cjose checks the token's signature.
#pragma once

#include "gateway/http/client/blocking_client.h"
#include "gateway/web/sign_in_settings.h"

namespace sandgate::web {

struct Identity {
  std::string issuer;
  std::string subject;
  std::string name;
  std::string verified_email;  // In lower case. Empty if there is none.
  std::vector<std::string> groups;
};

// One sign-in. Its values come from a secret that only the person's browser keeps.
struct SignOnFlow {
  explicit SignOnFlow(std::string_view secret);

  std::string state;
  std::string nonce;
  std::string verifier;
};

// Thread-safe. It reads the provider's description and keys for each sign-in, so none is ever old.
class IdentityProvider {
 public:
  IdentityProvider(const OidcSettings& settings, std::string redirect_url)
      : settings_(settings), redirect_url_(std::move(redirect_url)) {}

  // Errors have the reason "sso_unavailable" or "sso_refused".
  Result<std::string> sign_in_url(const SignOnFlow& flow);
  Result<Identity> redeem(const SignOnFlow& flow, const std::string& code);

 private:
  Result<Json> fetch(std::string_view what, http::BlockingCall call);
  Result<Json> discover();
  Result<Json> fetch_tokens(const Json& provider, const SignOnFlow& flow, const std::string& code);
  [[nodiscard]] Status check_claims(const Json& claims, const SignOnFlow& flow) const;
  Status add_user_info(const Json& provider, const Json& tokens, Json& claims);

  const OidcSettings& settings_;
  std::string redirect_url_;
  http::BlockingClient client_;
};

Failure sign_on_refused(std::string cause);

}  // namespace sandgate::web

// The browser's way to the identity provider and back. A failure ends on the page, with its code.
#pragma once

#include "gateway/http/routes.h"
#include "gateway/web/oidc/identity_store.h"
#include "gateway/web/sign_in_store.h"

namespace sandgate::web {

class SingleSignOn {
 public:
  SingleSignOn(Database& database, const OidcSettings& settings, const std::string& public_url);

  // This object must outlive the routes.
  void add_routes(http::Routes& routes);

 private:
  Result<std::string> begin(http::Exchange& exchange, std::string_view user_id);
  Status start(http::Exchange& exchange);
  Status start_connecting(http::Exchange& exchange);
  Status come_back(http::Exchange& exchange);

  const OidcSettings& settings_;
  IdentityProvider provider_;
  IdentityStore identities_;
  SignInStore sessions_;
};

}  // namespace sandgate::web

// Which user a person of the identity provider is, and the sign-ins that wait for the provider.
#pragma once

#include "common/database.h"
#include "gateway/web/oidc/identity_provider.h"

namespace sandgate::web {

// Thread-safe and cheap to make.
class IdentityStore {
 public:
  static constexpr Millis kFlowLifetime = 15 * kMinute;

  explicit IdentityStore(Database& database) : database_(&database) {}

  // Returns the flow's secret. With `user_id`, it connects that user.
  Result<std::string> begin_flow(std::string_view user_id);
  // Works once. Returns the user that it connects, if any.
  Result<std::string> end_flow(std::string_view secret);

  // Returns the user's id. A first sign-in makes the user, or takes up an unused invitation to the
  // verified address. The role follows the rules whenever they give another than the last time.
  Result<std::string> sign_in(const Identity& identity, const std::vector<SignOnRule>& rules);
  Status connect(const Identity& identity, const std::string& user_id);

 private:
  Database* database_;
};

}  // namespace sandgate::web

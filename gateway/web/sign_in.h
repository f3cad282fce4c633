// Signing in and out, and the cookie that then lets the page use the ordinary routes.
#pragma once

#include "credits/accounts.h"
#include "gateway/execution/code_runner.h"
#include "gateway/http/routes.h"
#include "gateway/web/sign_in_settings.h"
#include "gateway/web/sign_in_store.h"

namespace sandgate::web {

class SignIn {
 public:
  SignIn(Database& database, execution::CodeRunner& code, std::string public_url,
         const SignInSettings& settings);

  // Adds the cookie's authenticator too. This object must outlive the routes.
  void add_routes(http::Routes& routes);

 private:
  Result<std::optional<Caller>> authenticate(http::Exchange& exchange);
  Result<Login> check_password(http::Exchange& exchange, const std::string& username,
                               const std::string& password);
  [[nodiscard]] Status check_takes_passwords() const;
  Status begin_session(http::Exchange& exchange, const Login& login);
  Status end_session(const http::Exchange& exchange);
  Status send_session(http::Exchange& exchange, const std::string& user_id, std::string_view token);

  Status show_session(http::Exchange& exchange);
  Status show_options(http::Exchange& exchange);
  Status sign_up(http::Exchange& exchange);
  Status sign_in(http::Exchange& exchange);
  Status sign_out(http::Exchange& exchange);
  Status change_password(http::Exchange& exchange);
  Status inspect_link(http::Exchange& exchange);
  Status redeem_link(http::Exchange& exchange);
  Status issue_link(http::Exchange& exchange);

  credits::Accounts accounts_;
  execution::CodeRunner* code_;
  std::string public_url_;
  SignInStore store_;
  const SignInSettings& settings_;
};

// Refuses API keys: one that leaks from a program must not open its user's conversations.
Status require_sign_in(const http::Exchange& exchange);

}  // namespace sandgate::web

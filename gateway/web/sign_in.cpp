#include "gateway/web/sign_in.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/config.h"
#include "common/crypto.h"
#include "common/json_fields.h"
#include "common/text.h"
#include "common/unicode.h"
#include "credits/accounts.h"
#include "gateway/execution/code_runner.h"
#include "gateway/web/cookies.h"
#include "gateway/web/passwords.h"

namespace sandgate::web {
namespace {

constexpr std::size_t kMaxUsernameBytes = 254;
constexpr std::int64_t kMaxBodyBytes = 8 * kKiB;

// Failures in one window. The first is low; the others are high enough that a stranger cannot
// easily lock out a user or an office.
constexpr int kAttemptsPerUsernameAndAddress = 5;
constexpr int kAttemptsPerAddress = 50;
constexpr int kAttemptsPerUsername = 100;
constexpr int kSignUpsPerAddress = 10;  // Also those that succeed.

std::string csrf_token(std::string_view session) { return to_hex(hmac_sha256(session, "csrf")); }

// SameSite does not tell ports or sibling subdomains apart, but this header does.
Status refuse_other_origins(const http::Exchange& exchange) {
  const std::string_view site = exchange.header("Sec-Fetch-Site");
  if (site.empty() || site == "same-origin" || site == "none") {
    return {};
  }
  return fail(Code::kForbidden, "Another site cannot use this sign-in.", "cross_site_request");
}

// Before sign-in there is no CSRF token, but another site's form cannot send this content type.
Result<Json> read_own_form(http::Exchange& exchange) {
  TRY_OK(refuse_other_origins(exchange));
  if (!exchange.header("Content-Type").starts_with("application/json")) {
    return invalid_field("Content-Type", "must be application/json");
  }
  return exchange.read_json();
}

Result<std::string> read_username(const JsonFields& fields) {
  TRY(const std::string typed, fields.required_text("username"));
  std::string username = to_lower(trim(typed));
  const bool has_control =
      std::any_of(username.begin(), username.end(), [](unsigned char byte) { return byte < ' '; });
  if (username.empty() || username.size() > kMaxUsernameBytes || has_control) {
    return invalid_field("username",
                         fmt::format("must be one line of 1 to {} bytes", kMaxUsernameBytes));
  }
  return username;
}

}  // namespace

Status require_sign_in(const http::Exchange& exchange) {
  if (!exchange.caller().key_id.empty()) {
    return fail(Code::kForbidden, "This route is for a signed-in user, not for an API key.",
                "sign_in_required");
  }
  return {};
}

SignIn::SignIn(Database& database, execution::CodeRunner& code, std::string public_url,
               const SignInSettings& settings)
    : accounts_(database),
      code_(&code),
      public_url_(std::move(public_url)),
      store_(database),
      settings_(settings) {}

void SignIn::add_routes(http::Routes& routes) {
  using http::Access;
  const auto add = [&](const char* method, const char* pattern, Access access, const char* summary,
                       Status (SignIn::*handle)(http::Exchange&)) {
    const auto handler = [this, handle](http::Exchange& exchange) {
      exchange.set_header("Cache-Control", "no-store");
      return (this->*handle)(exchange);
    };
    routes.add({method, pattern, access, summary, handler, kMaxBodyBytes});
  };
  add("GET", "/web/session", Access::kUser, "Who is signed in", &SignIn::show_session);
  add("GET", "/web/sign-in-options", Access::kPublic, "How people can sign in here",
      &SignIn::show_options);
  add("POST", "/web/sign-up", Access::kPublic,
      "Make an account of your own, if the server allows that", &SignIn::sign_up);
  add("POST", "/web/session", Access::kPublic, "Sign in", &SignIn::sign_in);
  add("DELETE", "/web/session", Access::kPublic, "Sign out", &SignIn::sign_out);
  add("POST", "/web/password", Access::kUser, "Change the password", &SignIn::change_password);
  add("POST", "/web/links/inspect", Access::kPublic, "Whom a sign-in link is for",
      &SignIn::inspect_link);
  add("POST", "/web/links/redeem", Access::kPublic, "Set a username and password with a link",
      &SignIn::redeem_link);
  add("POST", "/admin/users/{id}/sign-in-link", Access::kAdmin,
      "Make a one-time link that invites a user or resets their password", &SignIn::issue_link);
  routes.authenticators.emplace_back(
      [this](http::Exchange& exchange) { return authenticate(exchange); });
}

Result<std::optional<Caller>> SignIn::authenticate(http::Exchange& exchange) {
  const std::string_view token = session_token(exchange);
  if (token.empty()) {
    return std::nullopt;
  }
  TRY_OK(refuse_other_origins(exchange));
  TRY(const std::string user_id, store_.user_of_session(token));
  const bool only_reads = exchange.method() == "GET" || exchange.method() == "HEAD";
  if (!only_reads && !equals_constant_time(exchange.header("X-CSRF-Token"), csrf_token(token))) {
    return fail(Code::kForbidden, "The X-CSRF-Token header is missing or old. Reload the page.",
                "bad_csrf_token");
  }
  return accounts_.caller_for_user(user_id);
}

Result<Login> SignIn::check_password(http::Exchange& exchange, const std::string& username,
                                     const std::string& password) {
  TRY_OK(check_takes_passwords());
  const std::string address = exchange.client_address();
  TRY(const std::optional<Login> login, store_.login_named(username));
  // Failures count against the stored password, so that a new one ends a lockout.
  const std::string target =
      login ? "password " + login->password_hash : "name " + fold_name(username);
  const std::vector<AttemptLimit> limits{
      {fmt::format("both {} {}", address, target), kAttemptsPerUsernameAndAddress},
      {"address " + address, kAttemptsPerAddress},
      {target, kAttemptsPerUsername}};
  TRY_OK(store_.count_attempt(limits));
  const Result<bool> matches =
      password_matches(login ? login->password_hash : "", password, address);
  if (matches.has_value() && !matches.value()) {
    return fail(Code::kUnauthenticated, "The username or password is wrong.", "wrong_password");
  }
  TRY_OK(store_.uncount_attempt(limits));
  if (!matches.has_value()) {
    return Failure(matches.error());
  }
  return *login;
}

Status SignIn::check_takes_passwords() const {
  if (!settings_.takes_passwords) {
    return fail(Code::kForbidden, "This server takes no passwords. Use single sign-on.",
                "passwords_off");
  }
  return {};
}

Status SignIn::begin_session(http::Exchange& exchange, const Login& login) {
  TRY_OK(accounts_.caller_for_user(login.user_id));
  // Once its cookie is replaced, nobody could sign out of the browser's earlier session.
  TRY_OK(end_session(exchange));
  TRY(const std::string token, store_.open_session(login, settings_.session_lifetime));
  set_session_cookie(exchange, token, settings_.session_lifetime);
  return send_session(exchange, login.user_id, token);
}

Status SignIn::end_session(const http::Exchange& exchange) {
  const std::string_view token = session_token(exchange);
  return token.empty() ? Status() : store_.close_session(token);
}

Status SignIn::send_session(http::Exchange& exchange, const std::string& user_id,
                            std::string_view token) {
  TRY(const credits::User user, accounts_.get_user(user_id));
  TRY(const credits::Account account, accounts_.get(user.account_id));
  TRY(const std::optional<Login> login, store_.login_of(user_id));
  TRY(const bool has_identity, store_.has_identity(user_id));
  const Status sandbox = code_->available();
  exchange.send_json(Json::object({
      {"user_id", user.id},
      {"username", login ? login->username : user.name},
      {"is_admin", user.is_admin},
      {"is_manager", user.is_manager || user.is_admin},
      {"has_password", login && settings_.takes_passwords},
      {"can_connect_sign_on", settings_.oidc && !has_identity},
      {"account_id", account.id},
      {"account_name", account.name},
      {"csrf_token", csrf_token(token)},
      {"sandbox_problem", sandbox ? Json() : Json(sandbox.error().message)},
  }));
  return {};
}

Status SignIn::show_session(http::Exchange& exchange) {
  TRY_OK(require_sign_in(exchange));
  return send_session(exchange, exchange.caller().user_id, session_token(exchange));
}

Status SignIn::show_options(http::Exchange& exchange) {
  exchange.send_json(
      Json::object({{"passwords", settings_.takes_passwords},
                    {"sign_up", settings_.takes_sign_ups},
                    {"single_sign_on",
                     settings_.oidc ? Json::object({{"label", settings_.oidc->label}}) : Json()}}));
  return {};
}

Status SignIn::sign_up(http::Exchange& exchange) {
  if (!settings_.takes_sign_ups) {
    return fail(Code::kForbidden, "This server takes no sign-ups. Ask an admin for an invitation.",
                "sign_up_off");
  }
  TRY(const Json body, read_own_form(exchange));
  TRY(const JsonFields fields, JsonFields::of(body));
  Login login;
  TRY(login.username, read_username(fields));
  TRY(const std::string password, fields.required_text("password"));
  const std::string address = exchange.client_address();
  TRY(login.password_hash, hash_new_password(password, address));
  TRY_OK(store_.count_attempt({{"sign-up " + address, kSignUpsPerAddress}}));
  TRY_OK(store_.sign_up(login, settings_.sign_up_credit));
  return begin_session(exchange, login);
}

Status SignIn::sign_in(http::Exchange& exchange) {
  TRY(const Json body, read_own_form(exchange));
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY(const std::string username, read_username(fields));
  TRY(const std::string password, fields.required_text("password"));
  TRY(const Login login, check_password(exchange, username, password));
  return begin_session(exchange, login);
}

// The route is public, so that a suspended user can sign out too. It needs no CSRF token, since
// another site's page cannot send a DELETE.
Status SignIn::sign_out(http::Exchange& exchange) {
  TRY_OK(refuse_other_origins(exchange));
  TRY_OK(end_session(exchange));
  set_session_cookie(exchange, "", 0);
  exchange.send_json(Json::object({{"signed_out", true}}));
  return {};
}

Status SignIn::change_password(http::Exchange& exchange) {
  TRY_OK(require_sign_in(exchange));
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY(const std::string current, fields.required_text("current_password"));
  TRY(const std::string password, fields.required_text("password"));
  TRY(const std::optional<Login> own, store_.login_of(exchange.caller().user_id));
  TRY(Login login, check_password(exchange, own ? own->username : "", current));
  TRY(std::string new_hash, hash_new_password(password, exchange.client_address()));
  TRY_OK(store_.change_password(login, new_hash));
  login.password_hash = std::move(new_hash);
  return begin_session(exchange, login);
}

Status SignIn::inspect_link(http::Exchange& exchange) {
  TRY_OK(check_takes_passwords());
  TRY(const Json body, read_own_form(exchange));
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY(const std::string token, fields.required_text("token"));
  TRY(const std::string user_id, store_.user_of_link(token));
  TRY(const credits::User user, accounts_.get_user(user_id));
  TRY(const std::optional<Login> login, store_.login_of(user_id));
  TRY(const credits::Account account, accounts_.get(user.account_id));
  // A default user's name is no person's.
  exchange.send_json(Json::object({{"name", user.id == account.default_user_id ? "" : user.name},
                                   {"is_admin", user.is_admin},
                                   {"username", login ? Json(login->username) : Json()}}));
  return {};
}

Status SignIn::redeem_link(http::Exchange& exchange) {
  TRY_OK(check_takes_passwords());
  TRY(const Json body, read_own_form(exchange));
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY(const std::string token, fields.required_text("token"));
  TRY(const std::string password, fields.required_text("password"));
  Login login;
  TRY(login.username, read_username(fields));
  TRY(login.user_id, store_.user_of_link(token));
  // A suspended user keeps the link for later.
  TRY(const Caller caller, accounts_.caller_for_user(login.user_id));
  TRY(login.password_hash, hash_new_password(password, exchange.client_address()));
  TRY_OK(store_.redeem_link(token, login));
  TRY_OK(accounts_.audit(credits::Actor::of(caller), "sign_in_link.redeem", login.user_id));
  return begin_session(exchange, login);
}

Status SignIn::issue_link(http::Exchange& exchange) {
  TRY_OK(check_takes_passwords());
  TRY(const credits::User user, accounts_.get_user(exchange.parameter("id")));
  TRY_OK(accounts_.audit(credits::Actor::of(exchange.caller()), "sign_in_link.issue", user.id));
  TRY(const SignInLink link, store_.issue_link(user.id));
  exchange.send_json(Json::object({{"url", public_url_ + link.path()},
                                   {"path", link.path()},
                                   {"expires_at", format_time(link.expires_at)}}));
  return {};
}

}  // namespace sandgate::web

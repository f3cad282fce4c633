#include "gateway/web/web_chat.h"

#include <cmath>

#include "gateway/web/assets.h"
#include "gateway/web/invitations.h"

namespace sandgate::web {

Settings Settings::read(const Config& config) {
  const ConfigSection web = config.section("web");
  Settings s;
  s.is_enabled = web.flag("enabled", s.is_enabled);
  s.sign_in = SignInSettings::read(web);
  const double usual_cost = static_cast<double>(s.max_answer_cost) / kNanoPerCredit;
  s.max_answer_cost =
      std::llround(web.number("max_answer_cost", usual_cost, 0.001, 100'000) * kNanoPerCredit);
  s.quota_bytes = kMiB * web.integer("quota_mb", s.quota_bytes / kMiB, 1, 1'000'000);
  s.limits.per_user = web.integer("max_answers_per_user", s.limits.per_user, 1, 1000);
  s.limits.total = web.integer("max_answers", s.limits.total, 1, 100'000);
  return s;
}

WebChat::WebChat(const Settings& settings, Database& database, Keyring& keyring,
                 const AnswerParts& parts, const std::string& node_id,
                 const std::string& public_url)
    : database_(database),
      settings_(settings),
      public_url_(public_url),
      sign_ins_(database),
      conversations_(database, keyring, node_id, settings.quota_bytes),
      kept_(database, keyring, parts.code, settings.quota_bytes),
      projects_(database, keyring),
      runs_(parts, conversations_, kept_, settings.limits),
      sign_in_(database, parts.code, public_url, settings.sign_in),
      chat_(parts.code, parts.workspaces, conversations_, projects_, runs_),
      turns_(parts, conversations_, kept_, projects_, runs_, settings.max_answer_cost),
      files_(parts.code, conversations_, kept_) {}

Status WebChat::serve(http::Routes& routes, base::Greeting& greeting) {
  TRY_OK(add_asset_routes(routes));
  sign_in_.add_routes(routes);
  if (settings_.sign_in.oidc) {
    single_sign_on_.emplace(database_, *settings_.sign_in.oidc, public_url_).add_routes(routes);
  }
  add_invitation_routes(database_, settings_.sign_in.takes_passwords ? public_url_ : "", routes);
  chat_.add_routes(routes);
  turns_.add_routes(routes);
  projects_.add_routes(routes);
  files_.add_routes(routes);
  sweeper_ = start_chore("expired_sign_ins", kHour, [this] { return sign_ins_.sweep_expired(); });
  return greet(greeting);
}

// Only the first start prints a link, so that a service's log does not always hold a live one.
Status WebChat::greet(base::Greeting& greeting) {
  TRY(const credits::Account owner, credits::Accounts(database_).owner());
  TRY(const auto login, sign_ins_.login_of(owner.default_user_id));
  if (login || !settings_.sign_in.takes_passwords) {
    greeting.lines.push_back("Web chat: " + public_url_);
  } else if (greeting.new_api_key.empty()) {
    greeting.lines.emplace_back("Web chat: get a link with `sandgate admin sign-in-link`");
  } else {
    TRY(const SignInLink link, sign_ins_.issue_link(owner.default_user_id));
    greeting.secret_lines.push_back(
        "Web chat (one-time link that sets up the admin): " + public_url_ + link.path());
  }
  return {};
}

Status WebChat::erase_user(const std::string& user_id) {
  TRY_OK(sign_ins_.erase_user(user_id));
  runs_.stop_user(user_id);
  TRY_OK(projects_.erase_user(user_id));
  return conversations_.erase_user(user_id);
}

}  // namespace sandgate::web

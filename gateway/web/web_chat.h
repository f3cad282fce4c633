// The web chat as one part of the server: its stores, its running answers and its routes.
#pragma once

#include <memory>

#include "common/config.h"
#include "common/periodic.h"
#include "gateway/base/greeting.h"
#include "gateway/web/chat_routes.h"
#include "gateway/web/file_routes.h"
#include "gateway/web/oidc/single_sign_on.h"
#include "gateway/web/sign_in.h"
#include "gateway/web/turn_routes.h"

namespace sandgate::web {

// The [web] section; config/sandgate.toml explains each setting.
struct Settings {
  static Settings read(const Config& config);

  bool is_enabled = true;
  SignInSettings sign_in;
  NanoCredits max_answer_cost = 5 * kNanoPerCredit;
  std::int64_t quota_bytes = 512 * kMiB;
  RunLimits limits;
};

// Dropping it stops the running answers, and waits until they are stored.
class WebChat {
 public:
  WebChat(const Settings& settings, Database& database, Keyring& keyring, const AnswerParts& parts,
          const std::string& node_id, const std::string& public_url);

  // Adds the page and its routes, and says in the greeting how to reach it.
  Status serve(http::Routes& routes, base::Greeting& greeting);
  // Also needed where the chat is not served: there may be conversations from before.
  Status erase_user(const std::string& user_id);

 private:
  Status greet(base::Greeting& greeting);

  Database& database_;
  const Settings& settings_;
  std::string public_url_;
  SignInStore sign_ins_;
  ConversationStore conversations_;
  KeptFiles kept_;
  Projects projects_;
  Runs runs_;
  SignIn sign_in_;
  std::optional<SingleSignOn> single_sign_on_;
  ChatRoutes chat_;
  TurnRoutes turns_;
  FileRoutes files_;
  std::unique_ptr<Periodic> sweeper_;
};

}  // namespace sandgate::web

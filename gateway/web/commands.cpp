#include "gateway/web/commands.h"

#include <fmt/core.h>

#include "common/fd.h"
#include "common/text.h"
#include "credits/accounts.h"
#include "credits/csv.h"
#include "gateway/web/invitations.h"
#include "gateway/web/sign_in_store.h"

namespace sandgate::cli {
namespace {

Result<std::string> find_user(credits::Accounts& accounts, web::SignInStore& store,
                              const std::string& given) {
  if (given.empty()) {
    TRY(const credits::Account owner, accounts.owner());
    return owner.default_user_id;
  }
  TRY(const auto login, store.login_named(to_lower(given)));
  TRY(const credits::User user, accounts.get_user(login ? login->user_id : given));
  return user.id;
}

// The command cannot know where a running server listens, unless the config says.
std::string server_url(const Invocation& invocation) {
  const ConfigSection server = invocation.config.section("server");
  std::string url = invocation.value("--url");
  if (url.empty()) {
    url = server.text("public_url");
  }
  if (url.empty()) {
    const std::string listen = environment("SANDGATE_LISTEN");
    url = "http://" + (listen.empty() ? server.text("listen", "127.0.0.1:8080") : listen);
  }
  return url.substr(0, url.find_last_not_of('/') + 1);
}

Status print_sign_in_link(const Invocation& invocation) {
  TRY(const auto database, invocation.open_database());
  credits::Accounts accounts(*database);
  web::SignInStore store(*database);
  TRY(const std::string user_id, find_user(accounts, store, invocation.value("USER")));
  TRY_OK(accounts.audit(credits::Actor::command_line(), "sign_in_link.issue", user_id));
  TRY(const web::SignInLink link, store.issue_link(user_id));
  const std::string url = server_url(invocation) + link.path();
  const Json reply = Json::object({{"url", url}, {"expires_at", format_time(link.expires_at)}});
  fmt::print("{}\n", invocation.has("--json") ? reply.dump() : url);
  return {};
}

Status print_invitations(const Invocation& invocation) {
  TRY(const auto database, invocation.open_database());
  const bool takes_passwords = invocation.config.section("web").flag("passwords", true);
  web::Invitation invitation{.actor = credits::Actor::command_line(),
                             .account = invocation.value("ACCOUNT"),
                             .link_base = takes_passwords ? server_url(invocation) : "",
                             .is_dry_run = invocation.has("--dry-run")};
  TRY(invitation.list, read_file(invocation.value("FILE"), http::Route::kSmallBody));
  TRY(const Json invited, web::invite(*database, invitation));
  if (invocation.has("--json")) {
    fmt::print("{}\n", invited.dump());
    return {};
  }
  const std::vector<std::string> columns = {"name",         "is_new",     "is_manager",
                                            "spending_cap", "cap_period", "url"};
  fmt::print("{}", credits::write_csv_row(columns));
  for (const Json& person : invited["data"].items()) {
    std::vector<std::string> cells;
    cells.reserve(columns.size());
    for (const std::string& column : columns) {
      cells.push_back(person[column].is_bool() ? person[column].dump()
                                               : person[column].as_string());
    }
    fmt::print("{}", credits::write_csv_row(cells));
  }
  return {};
}

}  // namespace

Commands web_commands() {
  return {{.path = "admin sign-in-link",
           .summary = "Print a one-time link with which a user sets a password for the web chat",
           .example = "sandgate admin sign-in-link ana@example.com",
           .options = {{"USER", "A username or a user's id; by default the first admin"},
                       {"--url", "The server's address, as the browser reaches it"},
                       {"--json", "Print JSON", Option::Kind::kFlag}},
           .run = print_sign_in_link},
          {.path = "admin invite",
           .summary = "Invite the people of a list or a CSV file, and print their links as CSV",
           .example = "sandgate admin invite research people.csv --dry-run",
           .options = {{"ACCOUNT", "Its name or id", Option::Kind::kRequired},
                       {"FILE", "Addresses, or the columns email, role, allowance and period",
                        Option::Kind::kRequired},
                       {"--dry-run", "Show who would be invited, and change nothing",
                        Option::Kind::kFlag},
                       {"--url", "The server's address, as the browser reaches it"},
                       {"--json", "Print JSON", Option::Kind::kFlag}},
           .run = print_invitations}};
}

}  // namespace sandgate::cli

// Inviting many people at once, as an admin or as a manager of their account.
#pragma once

#include "common/database.h"
#include "credits/accounts.h"
#include "gateway/http/routes.h"

namespace sandgate::web {

struct Invitation {
  credits::Actor actor;
  std::string account;
  std::string list;       // As it was pasted or saved.
  std::string link_base;  // The server's address. Empty where no passwords are taken, for no links.
  bool is_dry_run = false;
};

// All or nothing. Someone who is there already stays as they are, and gets a new link only if they
// have never signed in.
Result<Json> invite(Database& database, const Invitation& invitation);

void add_invitation_routes(Database& database, const std::string& link_base, http::Routes& routes);

}  // namespace sandgate::web

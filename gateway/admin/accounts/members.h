#pragma once

#include "credits/accounts.h"

namespace sandgate::accounts {

// The user's cap, what is spent and left of it, and when it starts again.
void add_allowance(Json& json, const credits::User& user);

}  // namespace sandgate::accounts

// The user that an account is made with. It stands for nobody until a person joins through it.
#pragma once

#include <string_view>

#include "common/clock.h"
#include "common/database.h"
#include "common/result.h"
#include "credits/accounts.h"

namespace sandgate::credits {

constexpr std::string_view kDefaultUserName = "default";

// If the user is a default user that still has that name, it gets the person's.
Status name_default_user(Transaction& transaction, std::string_view user_id,
                         std::string_view person);

// Gives the account a new default user, once the old one is deleted.
Status replace_default_user(Transaction& transaction, const Actor& actor, const Account& account,
                            UnixMillis now);

}  // namespace sandgate::credits

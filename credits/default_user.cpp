#include "credits/default_user.h"

#include <fmt/core.h>

#include <cstddef>
#include <string>
#include <utility>

#include "common/crypto.h"
#include "common/text.h"
#include "common/unicode.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

Result<std::string> free_name(Transaction& transaction, std::string_view account_id,
                              std::string_view wanted) {
  constexpr std::size_t kTagLength = 6;
  constexpr std::size_t kRoomForTag = 10;
  const std::string name =
      checked_name(utf8_head(wanted, kMaxNameBytes - kRoomForTag)).value_or("unnamed");
  TRY(const bool is_taken, has_user_named(transaction, account_id, name));
  return is_taken ? fmt::format("{} ({})", name, random_token(kTagLength)) : name;
}

}  // namespace

Status name_default_user(Transaction& transaction, std::string_view user_id,
                         std::string_view person) {
  TRY(const User user, find_user(transaction, user_id));
  TRY(const Account account, find_account(transaction, user.account_id));
  if (user.id != account.default_user_id || user.name != kDefaultUserName) {
    return {};
  }
  TRY(const std::string name, free_name(transaction, account.id, person));
  TRY_OK(transaction.execute("UPDATE users SET name = ?2, folded_name = ?3 WHERE id = ?1",
                             {user.id, name, fold_name(name)}));
  return {};
}

Status replace_default_user(Transaction& transaction, const Actor& actor, const Account& account,
                            UnixMillis now) {
  TRY(std::string name, free_name(transaction, account.id, kDefaultUserName));
  TRY(const User user,
      insert_user(transaction, actor, account.id, std::move(name), {.is_manager = true}, {}, now));
  TRY_OK(transaction.execute("UPDATE accounts SET default_user_id = ?2 WHERE id = ?1",
                             {account.id, user.id}));
  return {};
}

}  // namespace sandgate::credits

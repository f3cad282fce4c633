#include "gateway/admin/accounts/scope.h"

namespace sandgate::accounts {

Result<Scope> callers_own(const Call& call) {
  TRY(const credits::User user, credits::Accounts(call.database).get_user(call.caller.user_id));
  const bool sees_everyone = user.is_manager || call.caller.is_admin;
  return Scope{.account = user.account_id,
               .user_id = sees_everyone ? "" : user.id,
               .asker = user.account_id};
}

Result<Scope> account_in_path(const Call& call) { return Scope{.account = call.id}; }

Result<Scope> all_or_named_account(const Call& call) {
  TRY(std::string account, call.fields().text("account"));
  return Scope{.account = std::move(account)};
}

}  // namespace sandgate::accounts

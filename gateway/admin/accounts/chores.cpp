#include "gateway/admin/accounts/chores.h"

#include "credits/accounts.h"
#include "credits/recurring_topups.h"

namespace sandgate::accounts {

Chores::Chores(Database& database, Keyring& keyring, const Settings& settings,
               std::vector<UserEraser> erasers)
    : database_(database), keyring_(keyring), erasers_(std::move(erasers)) {
  erasure_ = start_chore("erasure", kSecond, [this] { return erase_deleted_users(); });
  topups_ = start_chore("recurring_topups", kSecond,
                        [this] { return credits::RecurringTopUps(database_).pay_due(); });
  if (!settings.webhook.url.empty()) {
    notices_ = start_chore("webhook", kSecond, [this, settings] {
      credits::LowBalanceNotices notices(database_, system_clock(), settings.low_balance);
      return deliver_notices(notices, settings.webhook, is_stopping_);
    });
  }
}

Status Chores::erase(const std::string& user_id) {
  for (const auto& eraser : erasers_) {
    TRY_OK(eraser(user_id));
  }
  TRY_OK(keyring_.destroy_key_of(user_id));
  return credits::Accounts(database_).mark_erased(user_id);
}

// Works from the database, so it also covers deletions by a command and those cut off by a crash.
Status Chores::erase_deleted_users() {
  TRY(const auto user_ids, credits::Accounts(database_).users_to_erase());
  Status outcome;
  for (const std::string& user_id : user_ids) {
    if (is_stopping_) {
      break;
    }
    if (Status erased = erase(user_id); !erased) {
      outcome = std::move(erased);
    }
  }
  return outcome;
}

}  // namespace sandgate::accounts

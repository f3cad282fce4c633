// Work on accounts that goes on in the background.
#pragma once

#include <atomic>
#include <vector>

#include "common/keyring.h"
#include "common/periodic.h"
#include "gateway/admin/accounts/settings.h"

namespace sandgate::accounts {

// Erases what one part stores for a user. It must be safe to call again.
using UserEraser = std::function<Status(const std::string& user_id)>;

// Erases the data of deleted users, pays recurring top-ups and sends low-balance notices, until it
// is dropped.
class Chores {
 public:
  Chores(Database& database, Keyring& keyring, const Settings& settings,
         std::vector<UserEraser> erasers);
  ~Chores() { is_stopping_ = true; }

 private:
  Status erase(const std::string& user_id);
  Status erase_deleted_users();

  Database& database_;
  Keyring& keyring_;
  std::vector<UserEraser> erasers_;
  std::atomic<bool> is_stopping_ = false;
  std::unique_ptr<Periodic> erasure_;
  std::unique_ptr<Periodic> topups_;
  std::unique_ptr<Periodic> notices_;
};

}  // namespace sandgate::accounts

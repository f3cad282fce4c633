// Whose usage, requests and payments a call may see.
#pragma once

#include "gateway/admin/accounts/operation.h"

namespace sandgate::accounts {

struct Scope {
  std::string account;                         // Empty for all.
  std::string user_id;                         // Empty for all.
  std::string asker = credits::kAdminReports;  // Whose turn its report takes.
};

using ScopeOf = Result<Scope> (*)(const Call&);

// A manager's whole account, and any other user's own.
Result<Scope> callers_own(const Call& call);
Result<Scope> account_in_path(const Call& call);
Result<Scope> all_or_named_account(const Call& call);

}  // namespace sandgate::accounts

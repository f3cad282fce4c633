// On PostgreSQL, an account's row is the lock for its balance, its holds and its keys' rates. The
// writes that every request makes never wait for one, so a node that is frozen with some accounts
// locked delays no other account.
#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "common/batched_writes.h"
#include "common/clock.h"
#include "credits/accounts.h"

namespace sandgate::credits {

constexpr const char* kAccountLocked = "account_locked";

// For a Database::write() that decides by an account's balance or holds. It waits for the lock.
Result<Account> find_and_lock_account(Transaction& transaction, std::string_view account,
                                      bool may_be_deleted = false);

// Locks those that are free, and returns the others.
Result<std::set<std::string, std::less<>>> try_lock_accounts(
    Transaction& transaction, const std::set<std::string_view>& account_ids);

// Pauses before the next try. kUnavailable once the tries have taken five seconds.
Status wait_for_locked_account(Millis first_try);

// Batched writes, each made with its account locked. An Item has account_id(). Thread-safe.
template <typename Item, typename Outcome>
class AccountWrites {
 public:
  using Items = std::span<const Item* const>;
  using Apply = std::function<Result<std::vector<Outcome>>(Transaction&, Items)>;

  AccountWrites(Database& database, Durability durability, Apply apply)
      : apply_(std::move(apply)),
        writes_(database, durability, std::bind_front(&AccountWrites::apply_to_free, this)) {}

  Result<Outcome> write(const Item& item) {
    const Millis first_try = steady_ms();
    while (true) {
      TRY(std::optional<Outcome> outcome, writes_.write(item));
      if (outcome) {
        return std::move(*outcome);
      }
      TRY_OK(wait_for_locked_account(first_try));
    }
  }

 private:
  // An item whose account is locked elsewhere gets no outcome.
  Result<std::vector<std::optional<Outcome>>> apply_to_free(Transaction& transaction, Items items) {
    std::set<std::string_view> account_ids;
    for (const Item* item : items) {
      account_ids.insert(item->account_id());
    }
    TRY(const auto busy, try_lock_accounts(transaction, account_ids));
    const auto is_free = [&busy](const Item* item) { return !busy.contains(item->account_id()); };
    std::vector<const Item*> free;
    std::ranges::copy_if(items, std::back_inserter(free), is_free);
    TRY(std::vector<Outcome> applied, apply_(transaction, free));

    std::vector<std::optional<Outcome>> outcomes(items.size());
    auto next = applied.begin();
    for (std::size_t index = 0; index < items.size(); ++index) {
      if (is_free(items[index])) {
        outcomes[index].emplace(std::move(*next++));
      }
    }
    return outcomes;
  }

  Apply apply_;
  BatchedWrites<Item, std::optional<Outcome>> writes_;
};

}  // namespace sandgate::credits

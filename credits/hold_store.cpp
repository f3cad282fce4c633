#include "credits/hold_store.h"

#include <map>

namespace sandgate::credits {

namespace {

// Those of an account that is locked elsewhere are left for the next time.
Status free_dead_holds(Transaction& transaction, const std::string& account_id,
                       std::vector<HoldRecord>& freed) {
  TRY(const auto busy, try_lock_accounts(transaction, {account_id}));
  if (!busy.empty()) {
    return {};
  }
  TRY(const auto rows,
      transaction.query("DELETE FROM holds WHERE account_id = ?1 AND node_id NOT IN "
                        "(SELECT id FROM nodes) RETURNING id, request_id, amount",
                        {account_id}));
  NanoCredits total = 0;
  for (const Row& row : rows) {
    freed.push_back({.id = row.text(0),
                     .account_id = account_id,
                     .request_id = row.text(1),
                     .amount = row.integer(2)});
    total += row.integer(2);
  }
  return add_to_held(transaction, account_id, -total);
}

}  // namespace

// A hold is not synced: a power cut ends the request too, and its hold would be freed anyway.
HoldStore::HoldStore(Database& database, const Clock& clock, std::string node_id)
    : database_(&database),
      clock_(&clock),
      node_id_(std::move(node_id)),
      placements_(database, Durability::kLazy, std::bind_front(&HoldStore::place_all, this)),
      settlements_(database, Durability::kSynced, end_holds),
      releases_(database, Durability::kLazy, end_holds) {}

Result<Funds> HoldStore::funds(const Payer& payer) {
  TRY(Standing standing, database_->look_up([&](Transaction& transaction) {
    return read_standing(transaction, payer, clock_->now());
  }));
  TRY_OK(standing.may_spend);
  return std::move(standing.funds);
}

Result<HoldStore::Attempt> HoldStore::place(const HoldRecord& hold, const Choose& choose) {
  TRY(Result<Attempt> attempt, placements_.write({.hold = &hold, .choose = &choose}));
  return attempt;
}

// Nothing is written until all are decided, so each is shown what those before it have taken.
Result<std::vector<Result<HoldStore::Attempt>>> HoldStore::place_all(
    Transaction& transaction, Placements::Items placements) const {
  std::map<Payer, Standing> standings;
  std::map<std::string_view, NanoCredits> taken_from_account;
  std::map<std::string_view, NanoCredits> taken_by_user;
  std::vector<Result<Attempt>> attempts;
  std::vector<SqlValue> rows;
  for (const Placement* placement : placements) {
    const HoldRecord& hold = *placement->hold;
    const auto [known, is_new] = standings.try_emplace(hold.payer());
    Standing& standing = known->second;
    if (is_new) {
      TRY(standing, read_standing(transaction, hold.payer(), clock_->now()));
    }
    if (!standing.may_spend) {
      attempts.emplace_back(Failure(standing.may_spend.error()));
      continue;
    }
    NanoCredits& taken = taken_from_account[hold.account_id];
    Funds funds = standing.funds;
    funds.account.held += taken;
    if (funds.allowance) {
      funds.allowance->held += taken_by_user[hold.user_id];
    }
    const std::optional<NanoCredits> amount = (*placement->choose)(funds);
    if (amount) {
      CHECK_INVARIANT(*amount >= 0 && *amount <= funds.available());
      taken += *amount;
      taken_by_user[hold.user_id] += *amount;
      if (standing.funds.key_cap) {
        standing.funds.key_cap->held += *amount;
      }
      rows.insert(rows.end(), {hold.account_id, hold.id, hold.key_id, node_id_, hold.request_id,
                               *amount, hold.user_id});
    }
    attempts.emplace_back(Attempt{.funds = std::move(funds), .held = amount});
  }
  for (const auto& [account_id, taken] : taken_from_account) {
    TRY_OK(add_to_held(transaction, account_id, taken));
  }
  TRY_OK(transaction.for_rows(
      {.before = "INSERT INTO holds (account_id, id, key_id, node_id, request_id, amount, "
                 "user_id) VALUES",
       .row = "(?, ?, ?, ?, ?, ?, ?)"},
      {}, rows, nullptr));
  return attempts;
}

Result<Settlement> HoldStore::settle(const HoldRecord& hold, const Charge& charge) {
  return settlements_.write({.hold = &hold, .charge = &charge, .time = clock_->now()});
}

Status HoldStore::release(const HoldRecord& hold) {
  TRY_OK(releases_.write({.hold = &hold, .charge = nullptr, .time = clock_->now()}));
  return {};
}

Result<std::vector<HoldRecord>> HoldStore::renew_lease(Millis lease, Dead dead) {
  const auto body = [&](Transaction& transaction) -> Result<std::vector<HoldRecord>> {
    const UnixMillis now = clock_->now();
    TRY_OK(transaction.execute(
        "DELETE FROM nodes WHERE id = ?1 OR (?2 = 1 AND lease_until <= ?3) OR ?4 = 1",
        {node_id_, dead == Dead::kExpired, now, dead == Dead::kAllOthers}));
    TRY_OK(transaction.execute("INSERT INTO nodes (id, lease_until) VALUES (?1, ?2)",
                               {node_id_, now + lease}));
    TRY(const auto accounts, transaction.query("SELECT DISTINCT account_id FROM holds "
                                               "WHERE node_id NOT IN (SELECT id FROM nodes)"));
    std::vector<HoldRecord> freed;
    for (const Row& account : accounts) {
      TRY_OK(free_dead_holds(transaction, account.text(0), freed));
    }
    return freed;
  };
  return database_->write(body, Durability::kLazy);
}

}  // namespace sandgate::credits

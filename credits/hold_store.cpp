#include "credits/hold_store.h"

#include <algorithm>

#include "credits/amount.h"
#include "credits/journal.h"
#include "credits/keys.h"
#include "credits/provisional_charges.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

// Far above any real call. They keep a provider's absurd figures from overflowing the daily sums.
constexpr std::int64_t kMaxRecordedTokens = 10'000'000'000;
constexpr NanoCredits kMaxRecordedBaseline = 100'000 * kNanoPerCredit;

struct Standing {
  Funds funds;
  Status may_spend;  // Whether the account and the key may still be used.
};

Result<Standing> read_standing(Transaction& transaction, std::string_view account_id,
                               std::string_view key_id, UnixMillis now) {
  TRY(const auto row,
      transaction.query_one("SELECT a.status, a.balance, a.held, k.revoked_at, k.expires_at, "
                            "k.spending_cap, k.cap_period "
                            "FROM accounts a LEFT JOIN api_keys k ON k.id = ?2 WHERE a.id = ?1",
                            {account_id, key_id}));
  if (!row) {
    return fail(Code::kForbidden, "This key has no balance. Use the key of an account.",
                "no_account");
  }
  Funds funds{.account = {.left = row->integer(1), .held = row->integer(2)}};
  if (const auto cap = row->optional_integer(5)) {
    funds.cap_period = row->text(6);
    TRY(const NanoCredits spent,
        spent_in_period(transaction, account_id, key_id, funds.cap_period, now));
    TRY(const auto held,
        transaction.query_one(
            "SELECT CAST(SUM(amount) AS BIGINT) FROM holds WHERE account_id = ?1 AND key_id = ?2",
            {account_id, key_id}));
    funds.key_cap = {.left = std::max<NanoCredits>(*cap - spent, 0), .held = held->integer(0)};
  }
  const Status key_state = check_key_state(!row->is_null(3), row->optional_integer(4), now);
  return Standing{.funds = std::move(funds),
                  .may_spend = key_state ? check_account_status(row->text(0)) : key_state};
}

Result<Funds> read_funds(Transaction& transaction, std::string_view account_id,
                         std::string_view key_id, UnixMillis now) {
  TRY(Standing standing, read_standing(transaction, account_id, key_id, now));
  TRY_OK(standing.may_spend);
  return std::move(standing.funds);
}

// The amount of the hold, or nothing if it has already ended.
Result<std::optional<NanoCredits>> take_hold(Transaction& transaction, const HoldRecord& hold) {
  TRY(const std::int64_t taken,
      transaction.execute("DELETE FROM holds WHERE account_id = ?1 AND id = ?2",
                          {hold.account_id, hold.id}));
  return taken > 0 ? std::optional(hold.amount) : std::nullopt;
}

Status add_to_held(Transaction& transaction, std::string_view account_id, NanoCredits amount) {
  TRY_OK(transaction.execute("UPDATE accounts SET held = held + ?2 WHERE id = ?1",
                             {account_id, amount}));
  return {};
}

const Movement& movement_of(ChargeKind kind) {
  switch (kind) {
    case ChargeKind::kEmbedding:
      return movement::kEmbedding;
    case ChargeKind::kExecution:
      return movement::kExecution;
    case ChargeKind::kImage:
      return movement::kImage;
    case ChargeKind::kTranscription:
      return movement::kTranscription;
    case ChargeKind::kSpeech:
      return movement::kSpeech;
    case ChargeKind::kModeration:
      return movement::kModeration;
    case ChargeKind::kChat:
      break;
  }
  return movement::kChat;
}

TokenUsage recordable(TokenUsage usage) {
  for (std::int64_t* count : {&usage.input, &usage.cache_read, &usage.cache_write,
                              &usage.cache_write_1h, &usage.output, &usage.reasoning}) {
    *count = std::clamp<std::int64_t>(*count, 0, kMaxRecordedTokens);
  }
  return usage;
}

Entry entry_for(const HoldRecord& hold, const Charge& charge, UnixMillis now) {
  const NanoCredits cost = std::clamp<NanoCredits>(charge.cost.amount, 0, kMaxAmount);
  Entry entry = make_entry(movement_of(charge.kind), hold.account_id, cost, now, hold.id);
  entry.user_id = hold.user_id;
  entry.key_id = hold.key_id;
  entry.request_id = charge.request_id.empty() ? hold.request_id : charge.request_id;
  entry.model = charge.model;
  entry.usage = recordable(charge.usage);
  entry.duration = charge.duration;
  entry.is_estimate = charge.is_estimate;
  entry.baseline_cost =
      std::clamp<NanoCredits>(charge.baseline_cost.value_or(cost), 0, kMaxRecordedBaseline);
  entry.prices = charge.cost.prices;
  return entry;
}

// The account pays up to `limit`, and the operator's shortfall book pays the rest.
Result<NanoCredits> post_charge(Transaction& transaction, Entry charge, NanoCredits limit,
                                NanoCredits freed) {
  const NanoCredits cost = charge.amount;
  charge.amount = std::min(cost, limit);
  TRY_OK(post(transaction, charge, freed));
  if (charge.amount < cost) {
    Entry rest = make_entry(movement::kShortfall, charge.account_id, cost - charge.amount,
                            charge.created_at);
    rest.refers_to = charge.id;
    rest.user_id = charge.user_id;
    rest.key_id = charge.key_id;
    rest.request_id = charge.request_id;
    rest.model = charge.model;
    TRY_OK(post(transaction, rest));
  }
  return charge.amount;
}

}  // namespace

NanoCredits Funds::available() const {
  return key_cap ? std::min(account.available(), key_cap->available()) : account.available();
}

NanoCredits Funds::without_holds() const {
  return key_cap ? std::min(account.left, key_cap->left) : account.left;
}

Result<Funds> HoldStore::funds(std::string_view account_id, std::string_view key_id) {
  return database_->read([&](Transaction& transaction) {
    return read_funds(transaction, account_id, key_id, clock_->now());
  });
}

Result<HoldStore::Attempt> HoldStore::place(const HoldRecord& hold, const Choose& choose) {
  const auto body = [&](Transaction& transaction) -> Result<Attempt> {
    TRY(Funds funds, read_funds(transaction, hold.account_id, hold.key_id, clock_->now()));
    const std::optional<NanoCredits> amount = choose(funds);
    if (amount) {
      CHECK_INVARIANT(*amount >= 0 && *amount <= funds.available());
      TRY_OK(add_to_held(transaction, hold.account_id, *amount));
      TRY_OK(transaction.execute(
          "INSERT INTO holds (account_id, id, key_id, node_id, request_id, amount) "
          "VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
          {hold.account_id, hold.id, hold.key_id, node_id_, hold.request_id, *amount}));
    }
    return Attempt{.funds = std::move(funds), .held = amount};
  };
  // A power cut ends the request too, and its hold would be freed anyway.
  return database_->write(body, Durability::kLazy);
}

Result<HoldStore::Settlement> HoldStore::settle(const HoldRecord& hold, const Charge& charge) {
  const Entry entry = entry_for(hold, charge, clock_->now());
  const auto post_up_to = [&](Transaction& transaction, NanoCredits limit,
                              NanoCredits freed) -> Result<NanoCredits> {
    if (charge.cost.provisional) {
      TRY_OK(note_provisional_charge(transaction, entry.id, charge));
    }
    return post_charge(transaction, entry, limit, freed);
  };
  const auto body = [&](Transaction& transaction) -> Result<NanoCredits> {
    TRY(const auto held, take_hold(transaction, hold));
    if (held) {
      return post_up_to(transaction, *held, *held);
    }
    TRY(const auto earlier, find_entry(transaction, hold.id));
    if (earlier) {
      return earlier->amount;
    }
    // The hold ended with its node's lease, so other requests may have taken its credit since.
    TRY(const Standing standing,
        read_standing(transaction, hold.account_id, hold.key_id, entry.created_at));
    return post_up_to(transaction, std::min(hold.amount, standing.funds.available()), 0);
  };
  TRY(const NanoCredits paid, database_->write(body));
  return Settlement{.paid = paid, .shortfall = entry.amount - paid};
}

Status HoldStore::release(const HoldRecord& hold) {
  const auto body = [&](Transaction& transaction) -> Status {
    TRY(const auto held, take_hold(transaction, hold));
    return held ? add_to_held(transaction, hold.account_id, -*held) : Status();
  };
  return database_->write(body, Durability::kLazy);
}

Result<std::vector<HoldRecord>> HoldStore::renew_lease(Millis lease, Dead dead) {
  const auto body = [&](Transaction& transaction) -> Result<std::vector<HoldRecord>> {
    const UnixMillis now = clock_->now();
    TRY_OK(transaction.execute(
        "DELETE FROM nodes WHERE id = ?1 OR (?2 = 1 AND lease_until <= ?3) OR ?4 = 1",
        {node_id_, dead == Dead::kExpired, now, dead == Dead::kAllOthers}));
    TRY_OK(transaction.execute("INSERT INTO nodes (id, lease_until) VALUES (?1, ?2)",
                               {node_id_, now + lease}));
    TRY(const auto rows,
        transaction.query("DELETE FROM holds WHERE node_id NOT IN (SELECT id FROM nodes) "
                          "RETURNING id, account_id, request_id, amount"));
    std::vector<HoldRecord> freed;
    for (const Row& row : rows) {
      freed.push_back({.id = row.text(0),
                       .account_id = row.text(1),
                       .request_id = row.text(2),
                       .amount = row.integer(3)});
      TRY_OK(add_to_held(transaction, freed.back().account_id, -freed.back().amount));
    }
    return freed;
  };
  return database_->write(body, Durability::kLazy);
}

}  // namespace sandgate::credits

#include "credits/hold_endings.h"

#include <algorithm>
#include <map>
#include <set>

#include "credits/amount.h"
#include "credits/funds.h"
#include "credits/journal.h"
#include "credits/provisional_charges.h"

namespace sandgate::credits {
namespace {

// Far above any real call. They keep a provider's absurd figures from overflowing the daily sums.
constexpr std::int64_t kMaxRecordedTokens = 10'000'000'000;
constexpr NanoCredits kMaxRecordedBaseline = 100'000 * kNanoPerCredit;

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
  entry.tags = hold.tags;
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

struct Pending {
  const HoldEnding* ending;
  Settlement* settlement;
};

// The account pays up to `limit`, and the operator's shortfall book pays the rest.
Status add_charge(Transaction& transaction, const Pending& pending, NanoCredits limit,
                  std::vector<Entry>& entries) {
  const auto& [hold, charge, time] = *pending.ending;
  Entry entry = entry_for(*hold, *charge, time);
  if (charge->cost.provisional) {
    TRY_OK(note_provisional_charge(transaction, entry.id, *charge));
  }
  const NanoCredits cost = entry.amount;
  entry.amount = std::min(cost, limit);
  *pending.settlement = {.paid = entry.amount, .shortfall = cost - entry.amount};
  const Entry& paid = entries.emplace_back(std::move(entry));
  if (paid.amount < cost) {
    Entry rest = make_entry(movement::kShortfall, paid.account_id, cost - paid.amount, time);
    rest.refers_to = paid.id;
    rest.user_id = paid.user_id;
    rest.key_id = paid.key_id;
    rest.request_id = paid.request_id;
    rest.model = paid.model;
    entries.push_back(std::move(rest));
  }
  return {};
}

Status settle_without_hold(Transaction& transaction, const Pending& pending) {
  const auto& [hold, charge, time] = *pending.ending;
  TRY(const auto earlier, find_entry(transaction, hold->id));
  if (earlier) {
    *pending.settlement = {.paid = earlier->amount,
                           .shortfall = entry_for(*hold, *charge, time).amount - earlier->amount};
    return {};
  }
  // The hold ended with its node's lease, so other requests may have taken its credit since.
  TRY(const Standing standing, read_standing(transaction, hold->payer(), time));
  std::vector<Entry> entries;
  TRY_OK(add_charge(transaction, pending, std::min(hold->amount, standing.funds.available()),
                    entries));
  return post_all(transaction, entries, 0);
}

// The ids of the holds that had not ended yet.
Result<std::set<std::string>> take_holds(Transaction& transaction, std::string_view account_id,
                                         std::span<const Pending> all) {
  std::vector<SqlValue> ids;
  ids.reserve(all.size());
  for (const Pending& pending : all) {
    ids.emplace_back(pending.ending->hold->id);
  }
  // Without the range, PostgreSQL may walk over every hold that the account has had since the last
  // vacuum. Ids begin with their time, so it is narrow.
  const auto [first, last] = std::ranges::minmax(ids, {}, &SqlValue::bytes);
  std::set<std::string> taken;
  TRY_OK(transaction.for_rows(
      {.before = "DELETE FROM holds WHERE account_id = ?1 AND id BETWEEN ?2 AND ?3 AND id IN (",
       .row = "?",
       .after = ") RETURNING id"},
      {account_id, first, last}, ids, [&](const Row& row) {
        taken.insert(row.text(0));
        return Status();
      }));
  return taken;
}

Status end_for_account(Transaction& transaction, std::string_view account_id,
                       std::span<const Pending> all) {
  TRY(std::set<std::string> taken, take_holds(transaction, account_id, all));
  NanoCredits freed = 0;
  std::vector<Entry> entries;
  entries.reserve(all.size());
  std::vector<Pending> without_hold;
  for (const Pending& pending : all) {
    const HoldRecord& hold = *pending.ending->hold;
    const bool was_held = taken.erase(hold.id) > 0;
    freed += was_held ? hold.amount : 0;
    if (pending.ending->charge == nullptr) {
      continue;
    }
    if (was_held) {
      TRY_OK(add_charge(transaction, pending, hold.amount, entries));
    } else {
      without_hold.push_back(pending);
    }
  }
  TRY_OK(entries.empty() ? add_to_held(transaction, account_id, -freed)
                         : post_all(transaction, entries, freed));
  for (const Pending& pending : without_hold) {
    TRY_OK(settle_without_hold(transaction, pending));
  }
  return {};
}

}  // namespace

Result<std::vector<Settlement>> end_holds(Transaction& transaction,
                                          std::span<const HoldEnding* const> endings) {
  std::vector<Settlement> settlements(endings.size());
  std::map<std::string_view, std::vector<Pending>> accounts;
  for (std::size_t index = 0; index < endings.size(); ++index) {
    accounts[endings[index]->hold->account_id].push_back({endings[index], &settlements[index]});
  }
  for (const auto& [account_id, all] : accounts) {
    TRY_OK(end_for_account(transaction, account_id, all));
  }
  return settlements;
}

}  // namespace sandgate::credits

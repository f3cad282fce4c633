#include <algorithm>

#include "credits/hold_store.h"
#include "tests/credits/bank.h"
#include "tests/support/crowd.h"

namespace sandgate::credits {
namespace {

using test::Bank;
using test::charge_of;
using test::must;
using test::while_writer_is_busy;

TEST_CASE_METHOD(Bank, "holds that are placed together pass neither a balance nor a cap") {
  const Caller free = new_caller(1000);
  const Caller capped = new_key(free.account_id, {.spending_cap = 35});
  const Caller revoked = new_key(free.account_id);
  const Caller other = new_caller(50);
  must(keys.revoke(admin, revoked.key_id));
  const std::array callers{&free, &free, &capped, &revoked, &other};

  // More than one batch takes.
  std::vector<Result<Hold>> holds;
  std::generate_n(std::back_inserter(holds), 300, [] { return Failure(Error{}); });
  while_writer_is_busy(database, holds.size(), [&](std::size_t index) {
    holds[index] = reserve(*callers.at(index % callers.size()), 10);
  });

  std::map<const Caller*, int> given;
  for (std::size_t index = 0; index < holds.size(); ++index) {
    const Caller* caller = callers.at(index % callers.size());
    if (holds[index]) {
      ++given[caller];
    } else {
      CHECK((holds[index].error().code == Code::kNoCredit) == (caller != &revoked));
    }
  }
  CHECK(given[&free] + given[&capped] == 100);
  CHECK(given[&capped] <= 3);
  CHECK(given[&revoked] == 0);
  CHECK(given[&other] == 5);
  CHECK(account_of(free).held == 1000);
  verified();

  while_writer_is_busy(database, holds.size(),
                       [&](std::size_t index) { holds[index] = Failure(Error{}); });
  CHECK(account_of(free).held == 0);
  CHECK(account_of(other).held == 0);
  verified();
}

TEST_CASE_METHOD(Bank, "charges that are settled together each get their own outcome") {
  const Caller first = new_caller(10'000);
  const std::array callers{first, new_key(first.account_id), new_caller(10'000)};
  std::vector<Hold> holds;
  holds.reserve(300);
  for (std::size_t index = 0; index < 300; ++index) {
    holds.push_back(must(reserve(callers.at(index % 3), 10)));
  }

  // Some costs are above the hold.
  const auto cost_of = [](std::size_t index) { return static_cast<NanoCredits>(index % 13); };
  std::vector<Result<NanoCredits>> paid(holds.size());
  while_writer_is_busy(database, holds.size(), [&](std::size_t index) {
    paid[index] = holds[index].settle(charge_of(cost_of(index)));
  });

  std::map<std::string, NanoCredits> spent;
  NanoCredits shortfall = 0;
  for (std::size_t index = 0; index < holds.size(); ++index) {
    const NanoCredits due = std::min<NanoCredits>(cost_of(index), 10);
    CHECK(must(paid[index]) == due);
    spent[callers.at(index % 3).account_id] += due;
    shortfall += cost_of(index) - due;
  }
  for (const Caller& caller : callers) {
    CHECK(account_of(caller).balance == 10'000 - spent[caller.account_id]);
    CHECK(account_of(caller).held == 0);
  }
  CHECK(billing->shortfalls().amount == shortfall);
  verified();
}

TEST_CASE_METHOD(Bank, "one batch charges a repeated hold once, and a lost one from what is free") {
  const Caller caller = new_caller(100);
  HoldStore store(database, clock, "first");
  const auto record = [&](const char* id, NanoCredits amount) {
    return HoldRecord{
        .id = id, .account_id = caller.account_id, .key_id = caller.key_id, .amount = amount};
  };
  const HoldRecord held = record("txn_held", 80);
  const HoldRecord lost = record("txn_lost", 50);
  must(store.place(held, [](const Funds&) { return 80; }));

  const Charge large = charge_of(70);
  const Charge small = charge_of(45);
  const HoldEnding of_held{.hold = &held, .charge = &large, .time = clock.now()};
  const HoldEnding of_lost{.hold = &lost, .charge = &small, .time = clock.now()};
  const std::array endings{&of_lost, &of_held, &of_held};
  const std::vector<Settlement> settled = must(
      database.write([&](Transaction& transaction) { return end_holds(transaction, endings); }));

  CHECK(settled[0].paid == 30);
  CHECK(settled[0].shortfall == 15);
  CHECK(settled[1].paid == 70);
  CHECK(settled[2].paid == 70);
  CHECK(account_of(caller).balance == 0);
  CHECK(account_of(caller).held == 0);
  verified();
}

}  // namespace
}  // namespace sandgate::credits

// A real ledger with a clock that the test moves, and writes that it can make fail.
#pragma once

#include "credits/billing.h"
#include "credits/keys.h"
#include "credits/ledger.h"
#include "credits/verify.h"
#include "tests/support/database.h"

namespace sandgate::test {

class FlakyDatabase : public Database {
 public:
  enum class Fault : std::uint8_t { kNone, kRefuse, kLoseConfirmation };

  explicit FlakyDatabase(const TempFolder& folder) : real_(open_test_database(folder)) {}

  std::atomic<Fault> fault = Fault::kNone;

 protected:
  Status run_read(const Body& body) override { return real_->read(body); }
  Status run_report(const std::string& owner, const Body& body) override {
    return real_->report(owner, body);
  }

  // SQLite then never syncs, which keeps long histories quick.
  Status run_write(const Body& body, Durability /*durability*/) override {
    return with_fault([&] { return real_->write(body, Durability::kLazy); });
  }

  Status run_write_beside(const Body& body, Durability /*durability*/) override {
    return with_fault([&] { return real_->write_beside_others(body, Durability::kLazy); });
  }

 private:
  Status with_fault(const std::function<Status()>& write) const {
    if (fault != Fault::kRefuse) {
      TRY_OK(write());
    }
    return fault == Fault::kNone ? Status() : fail(Code::kUnavailable, "The database failed.");
  }

  std::unique_ptr<Database> real_;
};

struct Bank {
  std::unique_ptr<credits::Billing> start_node(credits::BillingOptions options) {
    return must(credits::Billing::open(database, clock, std::move(options)));
  }

  std::unique_ptr<credits::Billing> join_cluster(std::string node_id) {
    return start_node({.node_id = std::move(node_id), .hold_wait = 0, .is_only_node = false});
  }

  Caller new_caller(NanoCredits balance, const credits::KeySettings& settings = {}) {
    const std::string account = must(accounts.create(admin, "team")).id;
    if (balance > 0) {
      must(ledger.top_up(admin, {account, balance}));
    }
    return new_key(account, settings);
  }

  Caller new_key(const std::string& account, const credits::KeySettings& settings = {}) {
    return must(keys.authenticate(must(keys.issue(admin, account, "", settings)).secret));
  }

  Result<credits::Hold> reserve(const Caller& caller, NanoCredits amount) const {
    return billing->reserve(caller, {.wanted = amount, .minimum = amount});
  }

  credits::Account account_of(const Caller& caller) {
    return must(accounts.get(caller.account_id));
  }

  credits::Verification verified() {
    credits::Verification report = must(credits::verify_ledger(database));
    REQUIRE(report.faults == std::vector<std::string>());
    return report;
  }

  TempFolder folder;
  ManualClock clock{parse_time("2030-01-30T12:00:00Z").value()};
  FlakyDatabase database{folder};
  credits::Actor admin{"test"};
  credits::Accounts accounts{database, clock};
  credits::Keys keys{database, clock};
  credits::Ledger ledger{database, clock};
  std::unique_ptr<credits::Billing> billing = start_node({.node_id = "first", .hold_wait = 0});
};

inline credits::Charge charge_of(NanoCredits amount) {
  return {.model = "made/up", .usage = {.input = 2, .output = 3}, .cost = {.amount = amount}};
}

}  // namespace sandgate::test

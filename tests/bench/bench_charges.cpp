// How many holds and synced charges the ledger takes each second, with no HTTP and no provider.
// It uses SQLite, and also PostgreSQL when it is run through tests/e2e/postgres.py.
#include <fmt/core.h>

#include <atomic>
#include <future>
#include <thread>

#include "common/config.h"
#include "common/postgres.h"
#include "credits/billing.h"
#include "credits/keys.h"
#include "credits/ledger.h"
#include "tests/support/fixtures.h"

namespace sandgate::credits {
namespace {

struct Load {
  int clients;
  Millis duration;
};
// The long run shows whether the rows that ended holds leave behind slow the database down.
constexpr Load kLoads[] = {
    {1, 3 * kSecond}, {16, 3 * kSecond}, {128, 3 * kSecond}, {128, 30 * kSecond}};
constexpr NanoCredits kBalance = 1'000'000 * kNanoPerCredit;
constexpr NanoCredits kCost = 1000;

Result<Caller> new_caller(Database& database) {
  const Actor actor{"bench"};
  TRY(const Account account, Accounts(database).create(actor, "team"));
  TRY_OK(Ledger(database).top_up(actor, {account.id, kBalance}));
  TRY(const Key key, Keys(database).issue(actor, account.id, "", {}));
  return Keys(database).authenticate(key.secret);
}

Status charge(Billing& billing, const Caller& caller) {
  TRY(Hold hold, billing.reserve(caller, {.wanted = kNanoPerCredit, .minimum = 1}));
  TRY_OK(hold.settle({.model = "made/up", .cost = billing.tariff().of_reported(kCost)}));
  return {};
}

// All clients share one account, and the count is what its balance shows.
Result<std::int64_t> charges_per_second(Database& database, Billing& billing, Load load) {
  TRY(const Caller caller, new_caller(database));
  const Millis start = steady_ms();
  std::atomic<bool> has_failed = false;
  std::vector<std::jthread> threads;
  threads.reserve(load.clients);
  for (int client = 0; client < load.clients; ++client) {
    threads.emplace_back([&] {
      while (!has_failed && steady_ms() < start + load.duration) {
        if (!charge(billing, caller)) {
          has_failed = true;
        }
      }
    });
  }
  threads.clear();
  const Millis elapsed = steady_ms() - start;
  if (has_failed) {
    return fail(Code::kInternal, "A charge failed.");
  }
  TRY(const Account account, Accounts(database).get(caller.account_id));
  return (kBalance - account.balance) / kCost * kSecond / elapsed;
}

Status measure(std::string_view name, Database& database) {
  TRY(const auto billing,
      Billing::open(database, system_clock(), {.node_id = "bench", .is_only_node = false}));
  for (const Load load : kLoads) {
    TRY(const std::int64_t rate, charges_per_second(database, *billing, load));
    fmt::print("{:<12}{:>8}{:>9}{:>12}\n", name, load.clients, load.duration / kSecond, rate);
  }
  return {};
}

// Three accounts, each with clients of its own, on one node or each on its own.
Result<std::int64_t> charges_on_nodes(const std::string& url, int node_count, int clients) {
  constexpr int kAccounts = 3;
  std::vector<std::unique_ptr<Database>> databases(node_count);
  std::vector<std::unique_ptr<Billing>> nodes(node_count);
  for (int node = 0; node < node_count; ++node) {
    TRY(databases[node], open_postgres(url));
    TRY(nodes[node], Billing::open(*databases[node], system_clock(),
                                   {.node_id = std::to_string(node), .is_only_node = false}));
  }
  std::vector<std::future<Result<std::int64_t>>> rates(kAccounts);
  for (int account = 0; account < kAccounts; ++account) {
    rates[account] = std::async(std::launch::async, [&, node = account % node_count] {
      return charges_per_second(*databases[node], *nodes[node], {clients, 3 * kSecond});
    });
  }
  std::int64_t total = 0;
  for (auto& rate : rates) {
    TRY(const std::int64_t part, rate.get());
    total += part;
  }
  return total;
}

Status compare_nodes(const std::string& url) {
  fmt::print("{:<28}{:>10}{:>13}\n", "clients on each of 3 accounts", "one node", "three nodes");
  for (const int clients : {1, 16, 128}) {
    TRY(const std::int64_t on_one, charges_on_nodes(url, 1, clients));
    TRY(const std::int64_t on_three, charges_on_nodes(url, 3, clients));
    fmt::print("{:<29}{:>10}{:>13}\n", clients, on_one, on_three);
  }
  return {};
}

Status run() {
  fmt::print("{:<12}{:>8}{:>9}{:>12}\n", "database", "clients", "seconds", "charges/s");
  const test::TempFolder folder;
  TRY(const auto sqlite, open_sqlite(folder / "ledger.db"));
  TRY_OK(measure("SQLite", *sqlite));
  if (const std::string url = environment("SANDGATE_TEST_POSTGRES"); !url.empty()) {
    TRY(const auto postgres, open_postgres(url));
    TRY_OK(measure("PostgreSQL", *postgres));
    TRY_OK(compare_nodes(url));
  }
  return {};
}

}  // namespace
}  // namespace sandgate::credits

int main() {
  const sandgate::Status status = sandgate::credits::run();
  if (!status) {
    fmt::print(stderr, "bench_charges: {}\n", status.error().message);
  }
  return status ? 0 : 1;
}

// Credit that is bought by card, and what refunds and disputes take back. Reports about a payment
// may come any number of times and in any order.
#pragma once

#include "credits/accounts.h"

namespace sandgate::credits {

// These names are stored.
namespace payment_status {
constexpr std::string_view kOpen = "open";
constexpr std::string_view kPaid = "paid";
constexpr std::string_view kExpired = "expired";
constexpr std::string_view kFailed = "failed";
constexpr std::string_view kMismatch = "mismatch";  // Less was paid than was asked for.
}  // namespace payment_status

struct Payment {
  std::string id;
  std::string account_id;
  std::string user_id;
  NanoCredits amount = 0;
  std::string status{payment_status::kOpen};
  std::string checkout_id;
  std::string intent_id;
  std::string receipt_url;
  NanoCredits taken_back = 0;
  UnixMillis created_at = 0;
  std::optional<UnixMillis> check_at;
};

struct CheckoutReport {
  std::string checkout_id;
  std::string_view status;
  NanoCredits paid = 0;  // 0 if it is in another currency.
  std::string intent_id;
  std::string receipt_url;
};

struct ReversalReport {
  // These names are stored.
  static constexpr std::string_view kRefundTotal = "refund_total";
  static constexpr std::string_view kFailedRefund = "failed_refund";
  static constexpr std::string_view kDispute = "dispute";

  std::string intent_id;
  std::string id;
  std::string_view kind;
  NanoCredits amount = 0;  // For a dispute, 0 while no money is withdrawn.
  bool is_final = false;
  UnixMillis as_of = 0;
};

Failure no_such_payment();

// Thread-safe and cheap to make.
class Payments {
 public:
  explicit Payments(Database& database, const Clock& clock = system_clock())
      : database_(&database), clock_(&clock) {}

  // kRateLimited if the user has begun many in the last hour.
  Status check_may_begin(const Caller& caller);
  Status begin(Payment payment);
  // A report on a checkout of someone else's is passed over.
  Status apply(const CheckoutReport& report);
  Status apply(const ReversalReport& report);

  Result<Payment> get(std::string_view id);
  // Newest first. An empty account or user matches all.
  Result<Page<Payment>> list(std::string_view account, std::string_view user_id,
                             const PageRequest& page);
  // Some that are due to be asked about. It puts off their next turn, so that nodes share them.
  Result<std::vector<Payment>> claim_checks();
  // Collects debts from credit that requests have let go of, and forgets others' reversals.
  Status tidy();

 private:
  Database* database_;
  const Clock* clock_;
};

}  // namespace sandgate::credits

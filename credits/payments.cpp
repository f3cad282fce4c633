#include "credits/payments.h"

#include <algorithm>

#include "common/id_time.h"
#include "common/log.h"
#include "credits/account_locks.h"
#include "credits/journal.h"
#include "credits/records.h"

#define PAYMENT_COLUMNS                                                                         \
  " id, account_id, user_id, amount, status, checkout_id, intent_id, receipt_url, taken_back, " \
  "created_at, check_at "

namespace sandgate::credits {
namespace {

constexpr std::int64_t kMostCheckoutsPerHour = 20;
constexpr std::int64_t kChecksAtOnce = 10;
constexpr Millis kFirstCheck = 5 * kSecond;
constexpr Millis kAgePerPause = 4;
// A bank transfer can take two weeks, and Stripe repeats an event for three days.
constexpr Millis kLongestWatch = 30 * kDay;

Payment payment_from_row(const Row& row) {
  return {.id = row.text(0),
          .account_id = row.text(1),
          .user_id = row.text(2),
          .amount = row.integer(3),
          .status = row.text(4),
          .checkout_id = row.text(5),
          .intent_id = row.text(6),
          .receipt_url = row.text(7),
          .taken_back = row.integer(8),
          .created_at = row.integer(9),
          .check_at = row.optional_integer(10)};
}

Status save_payment(Transaction& transaction, const Payment& payment) {
  TRY_OK(transaction.execute(
      "UPDATE payments SET status = ?2, intent_id = ?3, receipt_url = ?4, taken_back = ?5, "
      "check_at = ?6 WHERE id = ?1",
      {payment.id, payment.status, payment.intent_id, payment.receipt_url, payment.taken_back,
       payment.check_at}));
  return {};
}

Status post_for(Transaction& transaction, const Payment& payment, const Movement& movement,
                NanoCredits amount, std::string reason, UnixMillis now) {
  Entry entry = make_entry(movement, payment.account_id, amount, now);
  entry.refers_to = payment.id;
  entry.reason = std::move(reason);
  return amount == 0 ? Status() : post(transaction, entry);
}

// A total of refunds still has those in it that failed after it was reported.
Result<NanoCredits> reversed_amount(Transaction& transaction, const Payment& payment) {
  TRY(const std::vector<Row> rows,
      transaction.query("SELECT kind, amount, as_of FROM payment_reversals WHERE intent_id = ?1",
                        {payment.intent_id}));
  NanoCredits refunded = 0;
  NanoCredits disputed = 0;
  UnixMillis total_as_of = kNoDeadline;
  for (const Row& row : rows) {
    if (row.text(0) == ReversalReport::kRefundTotal) {
      refunded = row.integer(1);
      total_as_of = row.integer(2);
    }
  }
  for (const Row& row : rows) {
    if (row.text(0) == ReversalReport::kDispute) {
      disputed = std::min(disputed + row.integer(1), payment.amount);
    } else if (row.text(0) == ReversalReport::kFailedRefund && row.integer(2) >= total_as_of) {
      refunded = std::max<NanoCredits>(refunded - row.integer(1), 0);
    }
  }
  return std::min(refunded + disputed, payment.amount);
}

// Brings what was taken back in line with what is known now.
Status settle_reversals(Transaction& transaction, Payment& payment, UnixMillis now) {
  TRY(const NanoCredits reversed, reversed_amount(transaction, payment));
  const NanoCredits more = reversed - std::exchange(payment.taken_back, reversed);
  if (more <= 0) {
    return post_for(transaction, payment, movement::kReinstatement, -more,
                    "A dispute was won, or a refund failed", now);
  }
  TRY(const Account account,
      find_and_lock_account(transaction, payment.account_id, /*may_be_deleted=*/true));
  const NanoCredits covered = std::clamp<NanoCredits>(account.balance - account.held, 0, more);
  TRY_OK(post_for(transaction, payment, movement::kReversal, covered,
                  "A card payment was refunded or disputed", now));
  TRY_OK(transaction.execute("UPDATE accounts SET owed = owed + ?2 WHERE id = ?1",
                             {account.id, more - covered}));
  return post_for(transaction, payment, movement::kDebt, more - covered,
                  "Credit of a reversed payment was already spent", now);
}

Status credit_payment(Transaction& transaction, Payment& payment, const CheckoutReport& report,
                      UnixMillis now) {
  if (report.paid < payment.amount) {
    log::error("payment_mismatch", {{"payment", payment.id}, {"checkout", payment.checkout_id}});
    payment.status = payment_status::kMismatch;
    return {};
  }
  payment.status = payment_status::kPaid;
  payment.intent_id = report.intent_id;
  payment.check_at = now;  // For its receipt.
  TRY_OK(post_for(transaction, payment, movement::kPayment, payment.amount, "Bought by card", now));
  return settle_reversals(transaction, payment, now);
}

Result<std::vector<Row>> due_checks(Transaction& transaction, UnixMillis now) {
  return transaction.query("SELECT" PAYMENT_COLUMNS
                           "FROM payments WHERE check_at <= ?1 ORDER BY check_at LIMIT ?2",
                           {now, kChecksAtOnce});
}

}  // namespace

Status Payments::check_may_begin(const Caller& caller) {
  TRY(const auto begun, database_->read([&](Transaction& transaction) {
    return transaction.query_one(
        "SELECT COUNT(*) FROM payments WHERE account_id = ?1 AND id > ?2 AND user_id = ?3 "
        "AND status <> 'paid'",
        {caller.account_id, first_id_at("pay", clock_->now() - kHour), caller.user_id});
  }));
  if (begun->integer(0) >= kMostCheckoutsPerHour) {
    return fail_retry(Code::kRateLimited,
                      "You have begun 20 payments in an hour without finishing them.",
                      "too_many_checkouts", kHour);
  }
  return {};
}

Status Payments::begin(Payment payment) {
  payment.created_at = clock_->now();
  TRY_OK(database_->write([&](Transaction& transaction) {
    return transaction.execute(
        "INSERT INTO payments (" PAYMENT_COLUMNS
        ") VALUES (?1, ?2, ?3, ?4, ?5, ?6, '', '', 0, ?7, ?8)",
        {payment.id, payment.account_id, payment.user_id, payment.amount, payment.status,
         payment.checkout_id, payment.created_at, payment.created_at + kFirstCheck});
  }));
  return {};
}

Status Payments::apply(const CheckoutReport& report) {
  const UnixMillis now = clock_->now();
  return database_->write([&](Transaction& transaction) -> Status {
    TRY(const auto row,
        transaction.query_one("SELECT" PAYMENT_COLUMNS "FROM payments WHERE checkout_id = ?1",
                              {report.checkout_id}));
    if (!row || report.status == payment_status::kOpen) {
      return {};
    }
    Payment payment = payment_from_row(*row);
    if (payment.status != payment_status::kPaid) {
      payment.status = report.status;
      payment.check_at.reset();
      TRY_OK(report.status == payment_status::kPaid
                 ? credit_payment(transaction, payment, report, now)
                 : Status());
    }
    if (!report.receipt_url.empty() && payment.status == payment_status::kPaid) {
      payment.receipt_url = report.receipt_url;
      payment.check_at.reset();
    }
    return save_payment(transaction, payment);
  });
}

Status Payments::apply(const ReversalReport& report) {
  const UnixMillis now = clock_->now();
  return database_->write([&](Transaction& transaction) -> Status {
    // A final word beats an open one, a later an earlier, and within a second the larger.
    TRY_OK(transaction.execute(
        "INSERT INTO payment_reversals AS r (intent_id, id, kind, amount, is_final, as_of, "
        "received_at) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (intent_id, id) "
        "DO UPDATE SET amount = ?4, is_final = ?5, as_of = ?6 "
        "WHERE (?5, ?6, ?4) > (r.is_final, r.as_of, r.amount) AND r.kind <> 'failed_refund'",
        {report.intent_id, report.id, report.kind, report.amount, report.is_final, report.as_of,
         now}));
    TRY(const auto row,
        transaction.query_one("SELECT" PAYMENT_COLUMNS
                              "FROM payments WHERE intent_id = ?1 AND status = 'paid'",
                              {report.intent_id}));
    if (!row) {
      return {};
    }
    Payment payment = payment_from_row(*row);
    TRY_OK(settle_reversals(transaction, payment, now));
    return save_payment(transaction, payment);
  });
}

Result<Payment> Payments::get(std::string_view id) {
  TRY(const auto row, database_->read([&](Transaction& transaction) {
    return transaction.query_one("SELECT" PAYMENT_COLUMNS "FROM payments WHERE id = ?1", {id});
  }));
  if (!row) {
    return no_such_payment();
  }
  return payment_from_row(*row);
}

Result<Page<Payment>> Payments::list(std::string_view account, std::string_view user_id,
                                     const PageRequest& page) {
  const std::string_view before = page.after.empty() ? kAfterAllIds : std::string_view(page.after);
  TRY(const auto rows, database_->read([&](Transaction& transaction) -> Result<std::vector<Row>> {
    if (account.empty()) {
      return transaction.query("SELECT" PAYMENT_COLUMNS
                               "FROM payments WHERE id < ?1 ORDER BY id DESC LIMIT ?2",
                               {before, page.limit + 1});
    }
    TRY(const Account found, find_account(transaction, account, /*may_be_deleted=*/true));
    return transaction.query("SELECT" PAYMENT_COLUMNS
                             "FROM payments WHERE account_id = ?1 AND id < ?2 "
                             "AND (?3 = '' OR user_id = ?3) ORDER BY id DESC LIMIT ?4",
                             {found.id, before, user_id, page.limit + 1});
  }));
  return page_of(rows, page, payment_from_row, &Payment::id);
}

Result<std::vector<Payment>> Payments::claim_checks() {
  const UnixMillis now = clock_->now();
  TRY(const std::vector<Row> seen,
      database_->read([now](Transaction& transaction) { return due_checks(transaction, now); }));
  if (seen.empty()) {
    return std::vector<Payment>();
  }
  const auto claim = [now](Transaction& transaction) -> Result<std::vector<Payment>> {
    TRY(const std::vector<Row> rows, due_checks(transaction, now));
    std::vector<Payment> claimed;
    for (const Row& row : rows) {
      Payment& payment = claimed.emplace_back(payment_from_row(row));
      const Millis age = now - payment.created_at;
      payment.check_at = now + std::clamp(age / kAgePerPause, kFirstCheck, kHour);
      if (age > kLongestWatch) {
        payment.check_at.reset();
      }
      TRY_OK(save_payment(transaction, payment));
    }
    return claimed;
  };
  return database_->write(claim, Durability::kLazy);
}

Status Payments::tidy() {
  const UnixMillis now = clock_->now();
  return database_->write([now](Transaction& transaction) -> Status {
    TRY(const std::vector<Row> debtors,
        transaction.query("SELECT id FROM accounts WHERE owed > 0 AND balance > held"));
    for (const Row& debtor : debtors) {
      TRY(const Account account,
          find_and_lock_account(transaction, debtor.text(0), /*may_be_deleted=*/true));
      TRY_OK(collect_debt(transaction, account.id, now));
    }
    TRY_OK(
        transaction.execute("DELETE FROM payment_reversals WHERE received_at < ?1 "
                            "AND intent_id NOT IN (SELECT intent_id FROM payments)",
                            {now - kLongestWatch}));
    return {};
  });
}

Failure no_such_payment() {
  return fail(Code::kNotFound, "There is no payment with this id.", "payment_not_found");
}

}  // namespace sandgate::credits

// The list of card payments: all for an admin, their account's for a manager, and their own for any
// other user.
#include "credits/payments.h"
#include "gateway/admin/accounts/scope.h"

namespace sandgate::accounts {
namespace {

Json payment_json(const credits::Payment& payment) {
  return Json::object({{"id", payment.id},
                       {"created_at", format_time(payment.created_at)},
                       {"account_id", payment.account_id},
                       {"user_id", payment.user_id},
                       {"amount", format_credits(payment.amount)},
                       {"status", payment.status},
                       {"taken_back", format_credits(payment.taken_back)},
                       {"receipt_url", optional_text_json(payment.receipt_url)},
                       {"checkout_id", payment.checkout_id}});
}

Result<Json> list_payments(const Call& call, ScopeOf scope_of) {
  TRY(const Scope scope, scope_of(call));
  TRY(const auto page, call.page());
  TRY(const auto found, credits::Payments(call.database).list(scope.account, scope.user_id, page));
  return page_json(found, payment_json);
}

Result<Json> show_own_payment(const Call& call) {
  TRY(const Scope scope, callers_own(call));
  TRY(const credits::Payment payment, credits::Payments(call.database).get(call.id));
  if (payment.account_id != scope.account ||
      (!scope.user_id.empty() && payment.user_id != scope.user_id)) {
    return credits::no_such_payment();
  }
  return payment_json(payment);
}

}  // namespace

Operations payment_operations() {
  constexpr std::string_view kColumns = "id created_at account_id amount status taken_back";
  return {
      {.route = "GET /v1/payments",
       .summary = "List your card payments, or a manager's whole account's, newest first",
       .columns = kColumns,
       .run = [](const Call& call) { return list_payments(call, callers_own); },
       .is_paged = true},
      {.route = "GET /v1/payments/{id}",
       .summary = "Show whether a payment has arrived, and its receipt",
       .run = show_own_payment},
      {.route = "GET /admin/payments",
       .command = "payments",
       .example = "--account research",
       .summary = "List card payments, newest first",
       .parameters = {{"account", "Only this account"}},
       .columns = kColumns,
       .run = [](const Call& call) { return list_payments(call, all_or_named_account); },
       .is_paged = true},
  };
}

}  // namespace sandgate::accounts

#include "gateway/admin/payments/shop.h"

#include <fmt/core.h>

#include "common/crypto.h"
#include "common/json_fields.h"
#include "credits/amount.h"

namespace sandgate::payments {

Shop::Shop(Database& database, const Settings& settings, std::string public_url)
    : settings_(settings),
      return_url_(std::move(public_url) + "/#/account/credit"),
      payments_(database) {
  if (settings.is_enabled()) {
    checks_ = start_chore("payments", kSecond, [this] { return check_open_payments(); });
    tidying_ = start_chore("debts", kMinute, [this] { return payments_.tidy(); });
  }
}

void Shop::add_routes(http::Routes& routes) {
  routes.add({"GET", "/v1/credits/checkout", http::Access::kUser,
              "Tell whether credit can be bought here, and how much at a time",
              std::bind_front(&Shop::show_terms, this)});
  routes.add({"POST", "/v1/credits/checkout", http::Access::kUser, "Begin to buy credit by card",
              std::bind_front(&Shop::begin_checkout, this)});
  routes.add({.method = "POST",
              .pattern = "/webhooks/stripe",
              .access = http::Access::kPublic,
              .handler = std::bind_front(&Shop::take_event, this),
              .protocol = std::make_shared<http::Protocol>()});
}

Status Shop::show_terms(http::Exchange& exchange) {
  exchange.send_json(Json::object({{"enabled", settings_.is_enabled()},
                                   {"min_amount", format_credits(settings_.min_amount)},
                                   {"max_amount", format_credits(settings_.max_amount)}}));
  return {};
}

// Nobody learns the page's address before the payment is recorded, so none can be paid unknown.
Status Shop::begin_checkout(http::Exchange& exchange) {
  if (!settings_.is_enabled()) {
    return fail(Code::kForbidden,
                "Credit cannot be bought on this server. Ask an admin for a top-up.",
                "payments_off");
  }
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"amount"}));
  const Caller& caller = exchange.caller();
  credits::Payment payment{
      .id = new_id("pay"), .account_id = caller.account_id, .user_id = caller.user_id};
  TRY(payment.amount, credits::credits_from_json(body["amount"], "amount"));
  if (payment.amount < settings_.min_amount || payment.amount > settings_.max_amount ||
      payment.amount % kNanoPerCent != 0) {
    return invalid_field("amount", fmt::format("must be from {} to {}, in whole cents",
                                               format_credits(settings_.min_amount),
                                               format_credits(settings_.max_amount)));
  }
  TRY_OK(payments_.check_may_begin(caller));
  TRY(const Checkout checkout, stripe_.create_checkout(payment, return_url_));
  payment.checkout_id = checkout.id;
  TRY_OK(payments_.begin(payment));
  exchange.send_json(Json::object({{"id", payment.id}, {"url", checkout.url}}));
  return {};
}

// After any status but a success, Stripe sends the event again.
Status Shop::take_event(http::Exchange& exchange) {
  TRY(const std::string body, exchange.read_body());
  TRY_OK(check_signature(exchange.header("Stripe-Signature"), body, settings_.webhook_secret,
                         system_clock().now()));
  TRY(const Json event, Json::parse(body));
  const Report report = report_of(event);
  if (const auto* checkout = std::get_if<credits::CheckoutReport>(&report)) {
    TRY_OK(payments_.apply(*checkout));
  } else if (const auto* reversal = std::get_if<credits::ReversalReport>(&report)) {
    TRY_OK(payments_.apply(*reversal));
  }
  exchange.send_json(Json::object({{"received", true}}));
  return {};
}

Status Shop::check_open_payments() {
  TRY(const std::vector<credits::Payment> due, payments_.claim_checks());
  Status outcome;
  for (const credits::Payment& payment : due) {
    const Result<credits::CheckoutReport> report = stripe_.look_up(payment.checkout_id);
    if (Status applied = report ? payments_.apply(*report) : Failure(report.error()); !applied) {
      outcome = std::move(applied);
    }
  }
  return outcome;
}

}  // namespace sandgate::payments

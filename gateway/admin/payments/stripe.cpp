#include "gateway/admin/payments/stripe.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/log.h"
#include "common/text.h"
#include "common/url.h"
#include "credits/amount.h"

namespace sandgate::payments {
namespace {

using credits::CheckoutReport;
using credits::ReversalReport;
namespace status = credits::payment_status;

constexpr Millis kStripeTimeout = 20 * kSecond;
constexpr std::int64_t kSignatureToleranceSeconds = 300;
constexpr NanoCredits kLeastThatStripeTakes = 50 * kNanoPerCent;

NanoCredits from_cents(const Json& cents) {
  return std::clamp<std::int64_t>(cents.as_int(), 0, credits::kMaxAmount / kNanoPerCent) *
         kNanoPerCent;
}

// A reference is an id, or the whole object.
std::string id_of(const Json& reference) {
  return reference.is_object() ? reference["id"].as_string() : reference.as_string();
}

CheckoutReport report_of_checkout(const Json& checkout) {
  CheckoutReport report{.checkout_id = checkout["id"].as_string(),
                        .status = status::kOpen,
                        .intent_id = id_of(checkout["payment_intent"])};
  if (checkout["payment_status"].as_string() == "paid") {
    report.status = status::kPaid;
    report.paid =
        checkout["currency"].as_string() == "usd" ? from_cents(checkout["amount_total"]) : 0;
  } else if (checkout["status"].as_string() == "expired") {
    report.status = status::kExpired;
  }
  const std::string& receipt =
      checkout["payment_intent"]["latest_charge"]["receipt_url"].as_string();
  report.receipt_url = is_web_url(receipt) ? receipt : "";
  return report;
}

void read_dispute(std::string_view type, const Json& dispute, ReversalReport& report) {
  const std::string& state = dispute["status"].as_string();
  const bool is_given_back = type.ends_with(".funds_reinstated") || state == "won" ||
                             state == "warning_closed" || state == "prevented";
  // An inquiry withdraws nothing.
  const bool is_inquiry = state.starts_with("warning_") && !type.ends_with(".funds_withdrawn");
  report.kind = ReversalReport::kDispute;
  report.amount = is_given_back || is_inquiry ? 0 : from_cents(dispute["amount"]);
  report.is_final = is_given_back || state == "lost";
}

}  // namespace

Settings Settings::read(const Config& config) {
  const ConfigSection section = config.section("payments");
  Settings s{.secret_key = std::string(trim(environment("STRIPE_SECRET_KEY"))),
             .webhook_secret = std::string(trim(environment("STRIPE_WEBHOOK_SECRET")))};
  if (const std::string url = environment("SANDGATE_STRIPE_BASE_URL"); !url.empty()) {
    s.base_url = url.substr(0, url.find_last_not_of('/') + 1);
  }
  s.min_amount = credits::read_amount(section, "min_amount", s.min_amount);
  s.max_amount = credits::read_amount(section, "max_amount", s.max_amount);
  if (s.min_amount < kLeastThatStripeTakes || s.min_amount > s.max_amount) {
    section.reject("min_amount", "must be from 0.50 to `max_amount`");
  }
  // Without events, no refund would ever take credit back.
  if (s.is_enabled() && s.webhook_secret.empty()) {
    log::warn("payments_off",
              {{"cause", "STRIPE_SECRET_KEY is set, but STRIPE_WEBHOOK_SECRET is not"}});
    s.secret_key.clear();
  }
  return s;
}

// Stripe's own message can quote a part of the key, so only its code is passed on.
Result<Json> Stripe::call(http::BlockingCall request) {
  constexpr std::size_t kLongestCode = 60;
  request.url.insert(0, settings_.base_url);
  request.headers.push_back("Authorization: Bearer " + settings_.secret_key);
  request.timeout = kStripeTimeout;
  request.max_reply_bytes = kMiB;
  request.is_cancelled = &is_stopping_;
  const Result<http::WholeReply> reply = client_.send(request);
  if (!reply || reply->status / 100 == 5 || reply->status == 429) {
    const std::string cause = reply ? fmt::format("HTTP {}", reply->status) : reply.error().message;
    return fail_retry(
        Code::kUnavailable,
        fmt::format("Stripe cannot be reached ({}). Nothing was charged. Try again later.", cause),
        "stripe_unavailable", 10 * kSecond);
  }
  Json body = Json::parse(reply->body).value_or(Json());
  if (reply->status / 100 != 2 || body["id"].as_string().empty()) {
    const Json& error = body["error"];
    const std::string code = percent_encode(
        utf8_head(error[error.has("code") ? "code" : "type"].as_string(), kLongestCode));
    return fail(Code::kUpstream,
                fmt::format("Stripe refused this server's call (HTTP {} {}). Nothing was charged. "
                            "Tell the operator.",
                            reply->status, code),
                "stripe_refused");
  }
  return body;
}

Result<Checkout> Stripe::create_checkout(const credits::Payment& payment,
                                         const std::string& return_url) {
  const std::string form = form_of(
      {{"mode", "payment"},
       {"success_url", return_url + "/" + payment.id},
       {"cancel_url", return_url},
       {"client_reference_id", payment.id},
       {"metadata[sandgate_account]", payment.account_id},
       {"line_items[0][quantity]", "1"},
       {"line_items[0][price_data][currency]", "usd"},
       {"line_items[0][price_data][unit_amount]", std::to_string(payment.amount / kNanoPerCent)},
       {"line_items[0][price_data][product_data][name]", "Sandgate credit"}});
  TRY(const Json checkout, call({.method = "POST",
                                 .url = "/v1/checkout/sessions",
                                 .headers = {"Idempotency-Key: " + payment.id},
                                 .body = form}));
  if (!is_web_url(checkout["url"].as_string())) {
    return fail(Code::kUpstream, "Stripe gave no page to pay on. Nothing was charged.",
                "stripe_refused");
  }
  return Checkout{checkout["id"].as_string(), checkout["url"].as_string()};
}

Result<CheckoutReport> Stripe::look_up(const std::string& checkout_id) {
  TRY(const Json checkout, call({.url = "/v1/checkout/sessions/" + percent_encode(checkout_id) +
                                        "?expand%5B%5D=payment_intent.latest_charge"}));
  return report_of_checkout(checkout);
}

Status check_signature(std::string_view header, std::string_view body, std::string_view secret,
                       UnixMillis now) {
  std::string_view time;
  std::vector<std::string_view> signatures;
  for (const std::string_view item : split(header, ',')) {
    if (const std::string_view pair = trim(item); pair.starts_with("t=")) {
      time = pair.substr(2);
    } else if (pair.starts_with("v1=")) {
      signatures.push_back(pair.substr(3));
    }
  }
  const std::string expected = to_hex(hmac_sha256(secret, fmt::format("{}.{}", time, body)));
  const auto matches = [&](std::string_view given) {
    return equals_constant_time(given, expected);
  };
  if (secret.empty() || std::ranges::none_of(signatures, matches)) {
    return fail(Code::kInvalid, "The Stripe-Signature does not match STRIPE_WEBHOOK_SECRET.",
                "bad_signature");
  }
  const std::int64_t signed_at = parse_int(time).value_or(0);
  if (signed_at < now / kSecond - kSignatureToleranceSeconds ||
      signed_at > now / kSecond + kSignatureToleranceSeconds) {
    return fail(Code::kInvalid,
                "The event was not signed within five minutes of this server's clock.",
                "stale_signature");
  }
  return {};
}

Report report_of(const Json& event) {
  const std::string& type = event["type"].as_string();
  const Json& object = event["data"]["object"];
  if (type.starts_with("checkout.session.")) {
    CheckoutReport report = report_of_checkout(object);
    if (type.ends_with(".async_payment_failed")) {
      report.status = status::kFailed;
    } else if (type.ends_with(".expired")) {
      report.status = status::kExpired;
    }
    return report;
  }
  ReversalReport report{
      .intent_id = id_of(object["payment_intent"]),
      .id = object["id"].as_string(),
      .as_of = std::clamp<std::int64_t>(event["created"].as_int(), 0, UINT32_MAX) * kSecond};
  if (type == "charge.refunded") {
    report.id = report.kind = ReversalReport::kRefundTotal;
    report.amount = from_cents(object["amount_refunded"]);
  } else if (type == "refund.failed") {
    report.kind = ReversalReport::kFailedRefund;
    report.amount = from_cents(object["amount"]);
  } else if (type.starts_with("charge.dispute.")) {
    read_dispute(type, object, report);
  }
  return report.kind.empty() || report.intent_id.empty() ? Report() : report;
}

}  // namespace sandgate::payments

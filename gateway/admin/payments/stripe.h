// Stripe's wire formats: Checkout's two calls, and the events of its webhook.
#pragma once

#include <atomic>
#include <variant>

#include "common/config.h"
#include "credits/payments.h"
#include "gateway/http/client/blocking_client.h"

namespace sandgate::payments {

constexpr NanoCredits kNanoPerCent = kNanoPerCredit / 100;

// The [payments] section and Stripe's variables; config/sandgate.toml explains each.
struct Settings {
  static Settings read(const Config& config);
  [[nodiscard]] bool is_enabled() const { return !secret_key.empty(); }

  std::string secret_key;
  std::string webhook_secret;
  std::string base_url = "https://api.stripe.com";
  NanoCredits min_amount = kNanoPerCredit;
  NanoCredits max_amount = 10'000 * kNanoPerCredit;
};

struct Checkout {
  std::string id;
  std::string url;
};

// Thread-safe.
class Stripe {
 public:
  explicit Stripe(const Settings& settings) : settings_(settings) {}

  Result<Checkout> create_checkout(const credits::Payment& payment, const std::string& return_url);
  Result<credits::CheckoutReport> look_up(const std::string& checkout_id);
  // Ends the calls under way, and fails later ones.
  void stop() { is_stopping_ = true; }

 private:
  Result<Json> call(http::BlockingCall request);

  const Settings& settings_;
  http::BlockingClient client_;
  std::atomic<bool> is_stopping_ = false;
};

// `header` is Stripe-Signature.
Status check_signature(std::string_view header, std::string_view body, std::string_view secret,
                       UnixMillis now);

// Nothing for an event that moves no money.
using Report = std::variant<std::monostate, credits::CheckoutReport, credits::ReversalReport>;
Report report_of(const Json& event);

}  // namespace sandgate::payments

// Buying credit: the routes, Stripe's webhook, and the search for payments whose events were lost.
#pragma once

#include "common/periodic.h"
#include "gateway/admin/payments/stripe.h"
#include "gateway/http/routes.h"

namespace sandgate::payments {

class Shop {
 public:
  // The arguments must outlive it, and it must outlive the routes.
  Shop(Database& database, const Settings& settings, std::string public_url);
  ~Shop() { stripe_.stop(); }

  void add_routes(http::Routes& routes);

 private:
  Status show_terms(http::Exchange& exchange);
  Status begin_checkout(http::Exchange& exchange);
  Status take_event(http::Exchange& exchange);
  Status check_open_payments();

  const Settings& settings_;
  std::string return_url_;
  credits::Payments payments_;
  Stripe stripe_{settings_};
  std::unique_ptr<Periodic> checks_;
  std::unique_ptr<Periodic> tidying_;
};

}  // namespace sandgate::payments

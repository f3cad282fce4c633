// Every part's settings, read at once, so that one run names all the mistakes of a file.
#pragma once

#include <string>

#include "executor/settings.h"
#include "gateway/admin/accounts/settings.h"
#include "gateway/admin/models/feed.h"
#include "gateway/admin/payments/stripe.h"
#include "gateway/admin/requests/settings.h"
#include "gateway/api/responses/retention.h"
#include "gateway/base/command.h"
#include "gateway/execution/storage/workspace_storage.h"
#include "gateway/http/settings.h"
#include "gateway/pipeline/context.h"
#include "gateway/providers/calls/settings.h"
#include "gateway/web/web_chat.h"
#include "router/catalogue_rows.h"
#include "router/routing_table.h"

namespace sandgate {

struct ListenAddress {
  std::string host;
  int port = 0;
};

struct Settings {
  // Changes nothing outside the result. Fails on any mistake, a key that nobody reads included.
  static Result<Settings> read(const cli::Invocation& invocation);

  std::string data_folder;
  ListenAddress address;
  std::string public_url;  // Empty for the address at which the server listens.
  std::string master_key_file;
  std::string log_level;
  http::Settings http;

  executor::Settings sandbox;
  accounts::Settings credits;
  router::Rows model_rows;
  catalogue::FeedSettings feed;
  upstream::Settings providers;
  router::RoutingTable routing;
  storage::Settings storage;
  NanoCredits price_per_second = 0;
  pipeline::Settings pipeline;
  api::Retention responses;
  web::Settings web;
  payments::Settings payments;
  requests::Settings request_log;
};

}  // namespace sandgate

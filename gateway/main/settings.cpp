#include "gateway/main/settings.h"

#include <fmt/core.h>

#include "common/log.h"
#include "common/text.h"
#include "gateway/base/master_key.h"
#include "gateway/execution/billed_code_runner.h"
#include "router/sources/sources.h"

namespace sandgate {
namespace {

Result<ListenAddress> parse_address(std::string_view text) {
  constexpr std::int64_t kLastPort = 65535;
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::int64_t port = parse_int(text.substr(colon + 1)).value_or(-1);
  if (colon == std::string_view::npos || host.empty() || port < 0 || port > kLastPort) {
    return fail(
        Code::kInvalid,
        fmt::format("Cannot listen on `{}`: write HOST:PORT, such as 127.0.0.1:8080", text));
  }
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  return ListenAddress{std::string(host), static_cast<int>(port)};
}

}  // namespace

Result<Settings> Settings::read(const cli::Invocation& invocation) {
  const Config& config = invocation.config;
  const ConfigSection server = config.section("server");
  std::string log_level = server.text("log_level", "info");
  if (!log::is_level(log_level)) {
    server.reject("log_level", "must be debug, info, warn, error or off");
  }
  std::string listen = server.text("listen", "127.0.0.1:8080");
  for (const std::string& stronger :
       {environment("SANDGATE_LISTEN"), invocation.value("--listen")}) {
    listen = stronger.empty() ? listen : stronger;
  }
  TRY(ListenAddress address, parse_address(listen));
  std::string public_url = server.text("public_url");
  if (public_url.ends_with('/')) {
    public_url.pop_back();
  }
  Settings settings{.data_folder = invocation.data_folder,
                    .address = std::move(address),
                    .public_url = std::move(public_url),
                    .master_key_file = base::master_key_file(config),
                    .log_level = std::move(log_level),
                    .http = http::Settings::read(server),
                    .sandbox = executor::read_settings(config),
                    .credits = accounts::Settings::read(config),
                    .model_rows = catalogue::read_operator_rows(config),
                    .feed = catalogue::FeedSettings::read(config),
                    .providers = upstream::read_settings(config),
                    .routing = router::read_routing_table(config),
                    .storage = storage::Settings::read(config),
                    .price_per_second = execution::read_price_per_second(config),
                    .pipeline = pipeline::Settings::read(config),
                    .responses = api::Retention::read(config),
                    .web = web::Settings::read(config),
                    .payments = payments::Settings::read(config),
                    .request_log = requests::Settings::read(config)};
  TRY_OK(config.finish());
  return settings;
}

}  // namespace sandgate

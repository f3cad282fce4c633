#include "gateway/http/dispatcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "common/log.h"
#include "common/text.h"
#include "common/waiting.h"
#include "gateway/http/errors.h"

namespace sandgate::http {
namespace {

constexpr std::string_view kRestMark = "...}";
constexpr int kFirstErrorStatus = 400;
constexpr std::int64_t kConnectionsPerSpare = 16;

bool is_parameter(std::string_view segment) { return segment.starts_with('{'); }

bool matches(const std::vector<std::string_view>& pattern,
             const std::vector<std::string_view>& path) {
  const bool takes_rest = pattern.back().ends_with(kRestMark);
  if (takes_rest ? path.size() < pattern.size() : path.size() != pattern.size()) {
    return false;
  }
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool is_rest = takes_rest && i + 1 == pattern.size() && path.size() > pattern.size();
    if (is_parameter(pattern[i]) ? path[i].empty() && !is_rest : pattern[i] != path[i]) {
      return false;
    }
  }
  return true;
}

Result<SocketExchange::Parameters> parameters_of(const std::vector<std::string_view>& pattern,
                                                 const std::vector<std::string_view>& path) {
  SocketExchange::Parameters parameters;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (!is_parameter(pattern[i])) {
      continue;
    }
    const std::string_view name = pattern[i].substr(1, pattern[i].find_first_of(".}") - 1);
    const std::string_view raw = pattern[i].ends_with(kRestMark)
                                     ? std::string_view(path[i].begin(), path.back().end())
                                     : path[i];
    std::optional<std::string> value = percent_decode(raw);
    if (!value || value->contains('\0') || !is_valid_utf8(*value)) {
      return invalid_field(name, "must be percent-encoded UTF-8 without NUL");
    }
    parameters.emplace_back(name, std::move(*value));
  }
  return parameters;
}

Status check_access(const Caller& caller, Access access) {
  if (access == Access::kAdmin && !caller.is_admin) {
    return fail(Code::kForbidden, "This route needs the admin key", "admin_only");
  }
  if (access == Access::kUser && caller.account_id.empty()) {
    return fail(Code::kForbidden,
                "The admin key has no balance or files. Use a key of an account here",
                "account_key_needed");
  }
  return {};
}

void answer_preflight(Exchange& exchange) {
  exchange.set_header("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE");
  exchange.set_header("Access-Control-Allow-Headers",
                      exchange.header("Access-Control-Request-Headers"));
  exchange.set_header("Access-Control-Max-Age", "3600");
}

// Codex tries a WebSocket first. On 426 it turns to HTTP at once, and on any other status only
// after seconds of retries.
void refuse_websocket(Exchange& exchange) {
  constexpr int kUpgradeRequired = 426;
  const Failure refusal =
      fail(Code::kInvalid, "WebSockets are not served: send plain HTTP requests", "no_websocket");
  exchange.send_json(openai_error(refusal.error()), kUpgradeRequired);
}

// Work that was paid for or tried, and what failed on the way to it. A chat's answer has notes of
// its own.
bool is_worth_logging(const SocketExchange& exchange, const RequestNotes& notes) {
  const std::string& path = exchange.path();
  if (notes.cost > 0 || !notes.model.empty() || !notes.executions.empty()) {
    return true;
  }
  return notes.status >= kFirstErrorStatus &&
         (path.starts_with("/v1/") || path.starts_with("/e2b/") || path == "/mcp" ||
          (path.starts_with("/web/conversations") && exchange.method() == "POST"));
}

}  // namespace

// A place among the requests of accounts. Some connections always stay free for health checks and
// admins, and no account gets all of the rest.
class Dispatcher::Seat {
 public:
  explicit Seat(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;

  ~Seat() {
    if (account_ != nullptr) {
      const std::lock_guard lock(dispatcher_.seats_mutex_);
      --dispatcher_.seats_taken_;
      if (--dispatcher_.seats_by_account_[*account_] == 0) {
        dispatcher_.seats_by_account_.erase(*account_);
      }
    }
  }

  Status take(const std::string& account) {
    const Settings& settings = dispatcher_.settings_;
    const std::int64_t spare =
        std::max<std::int64_t>(2, settings.max_connections / kConnectionsPerSpare);
    const std::lock_guard lock(dispatcher_.seats_mutex_);
    if (dispatcher_.seats_taken_ >= settings.max_connections - spare) {
      return fail_retry(Code::kUnavailable,
                        "The server is full (server.max_connections, or its limit of open files)",
                        "overloaded", kSecond);
    }
    std::int64_t& taken = dispatcher_.seats_by_account_[account];
    if (taken >= settings.max_requests_per_account) {
      return fail_retry(Code::kRateLimited,
                        fmt::format("This account already has {} requests under way "
                                    "(server.max_requests_per_account)",
                                    taken),
                        "too_many_requests", kSecond);
    }
    ++taken;
    ++dispatcher_.seats_taken_;
    account_ = &account;
    return {};
  }

 private:
  Dispatcher& dispatcher_;
  const std::string* account_ = nullptr;
};

Dispatcher::Dispatcher(const Routes& routes, const Settings& settings, base::Metrics& metrics)
    : routes_(routes), settings_(settings), metrics_(metrics) {
  for (const Route& route : routes.table) {
    entries_.push_back({&route, split(route.pattern, '/')});
  }
}

bool Dispatcher::serve(SocketExchange& exchange) {
  // On the heap, since each open stream has them and a stack takes whole pages.
  const auto notes = std::make_unique<RequestNotes>();
  notes->id = exchange.request_id();
  const RequestScope scope(notes.get());
  const Route* route = nullptr;
  Status outcome;
  try {
    outcome = route_and_handle(exchange, route);
  } catch (const std::bad_alloc&) {
    outcome = fail_retry(Code::kUnavailable, "The server is out of memory", "overloaded", kSecond);
  } catch (const std::exception& exception) {
    outcome = fail(Code::kInternal, fmt::format("Internal error: {}", exception.what()));
  }
  if (!outcome) {
    outcome = Failure(exchange.explain(std::move(outcome.error())));
  }
  const bool has_own_errors = !outcome && route != nullptr && route->protocol &&
                              route->protocol->send_error && !exchange.has_replied();
  if (has_own_errors) {
    route->protocol->send_error(exchange, outcome.error());
  }
  exchange.conclude(has_own_errors ? Status() : outcome);
  record(exchange, route, *notes);
  return exchange.finish();
}

Status Dispatcher::route_and_handle(SocketExchange& exchange, const Route*& route) {
  TRY_OK(exchange.check_framing());
  if (allow_origin(exchange) && exchange.method() == "OPTIONS") {
    answer_preflight(exchange);
    return {};
  }
  if (equals_ignoring_case(exchange.header("Upgrade"), "websocket")) {
    refuse_websocket(exchange);
    return {};
  }
  TRY(route, find_route(exchange));
  return off_loop_if(!route->runs_on_loop || !exchange.has_small_body(),
                     [&] { return handle(exchange, *route); });
}

Status Dispatcher::handle(SocketExchange& exchange, const Route& route) {
  TRY_OK(authenticate(exchange, route));
  Seat seat(*this);
  if (route.access == Access::kUser) {
    TRY_OK(seat.take(exchange.caller().account_id));
    TRY_OK(exchange.read_tags_header());
  }
  const bool takes_prompt = route.max_body_bytes == Route::kPromptBody;
  TRY_OK(exchange.limit_body(takes_prompt ? settings_.max_body_bytes : route.max_body_bytes,
                             route.takes_gzip));
  return route.handler(exchange);
}

Result<const Route*> Dispatcher::find_route(SocketExchange& exchange) const {
  const std::vector<std::string_view> path = split(exchange.path(), '/');
  const std::string_view method =
      exchange.method() == "HEAD" ? "GET" : std::string_view(exchange.method());
  std::vector<std::string> other_methods;
  for (const auto& [route, pattern] : entries_) {
    if (!matches(pattern, path)) {
      continue;
    }
    if (route->method == method) {
      TRY(SocketExchange::Parameters parameters, parameters_of(pattern, path));
      exchange.set_parameters(std::move(parameters));
      return route;
    }
    other_methods.push_back(route->method);
  }
  if (routes_.explain_missing) {
    if (std::optional<Error> error = routes_.explain_missing(method, exchange.path())) {
      return Failure(std::move(*error));
    }
  }
  if (other_methods.empty()) {
    return fail(Code::kNotFound, "There is no such route; /openapi.json lists them all",
                "unknown_route");
  }
  const std::string allowed = join(other_methods, ", ");
  exchange.set_header("Allow", allowed);
  return fail(Code::kWrongMethod, "This route takes " + allowed, "wrong_method");
}

Status Dispatcher::authenticate(SocketExchange& exchange, const Route& route) const {
  const Access access = route.access;
  if (access == Access::kPublic) {
    return {};
  }
  const bool has_own = route.protocol && route.protocol->authenticate;
  for (const Authenticator& authenticator :
       has_own ? std::span(&route.protocol->authenticate, 1) : std::span(routes_.authenticators)) {
    TRY(std::optional<Caller> caller, authenticator(exchange));
    if (caller) {
      exchange.set_caller(std::move(*caller));
      return check_access(exchange.caller(), access);
    }
  }
  return fail(Code::kUnauthenticated, "No key was sent. Add the header `Authorization: Bearer KEY`",
              "invalid_api_key");
}

// Credentials are never allowed across origins: a page elsewhere must bring its own key.
bool Dispatcher::allow_origin(Exchange& exchange) const {
  if (settings_.cors_origins.empty()) {
    return false;
  }
  exchange.set_header("Vary", "Origin");
  const std::string_view origin = exchange.header("Origin");
  const auto allows = [origin](const std::string& each) { return each == "*" || each == origin; };
  const bool is_api = exchange.path().starts_with("/v1/") || exchange.path() == "/mcp";
  if (origin.empty() || !is_api || std::ranges::none_of(settings_.cors_origins, allows)) {
    return false;
  }
  exchange.set_header("Access-Control-Allow-Origin", origin);
  exchange.set_header("Access-Control-Expose-Headers", "*");
  return true;
}

// The pattern stands in for the path, which may hold a file's name or a sign-in token.
void Dispatcher::record(const SocketExchange& exchange, const Route* route, RequestNotes& notes) {
  const std::string_view pattern = route != nullptr ? std::string_view(route->pattern) : "none";
  notes.ended_us = steady_us();
  const std::int64_t elapsed_us = notes.ended_us - notes.began_us;
  const bool has_broken_off = notes.failure && exchange.status() < kFirstErrorStatus;
  notes.status = has_broken_off ? http_status(notes.failure->code) : exchange.status();
  metrics_.count_request(exchange.method(), pattern, notes.status, elapsed_us);
  if (notes.failure && http_status(notes.failure->code) == 500) {
    log::error("request_failed", {{"route", pattern}, {"error", notes.failure->message}});
  }
  if (settings_.access_log) {
    log::info("request", {{"method", exchange.method()},
                          {"route", pattern},
                          {"status", notes.status},
                          {"account", exchange.caller().account_id},
                          {"duration_us", elapsed_us}});
  }
  if (routes_.request_log != nullptr && is_worth_logging(exchange, notes)) {
    notes.route.append(exchange.method()).append(" ").append(pattern);
    notes.traceparent = exchange.header("traceparent");
    notes.caller = exchange.caller();
    routes_.request_log->add(std::move(notes));
  }
}

}  // namespace sandgate::http

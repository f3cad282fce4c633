// POST /v1/executions, and the secrets that executions get.
#include <cmath>

#include "common/config.h"
#include "common/json_fields.h"
#include "common/text.h"
#include "credits/amount.h"
#include "credits/billing.h"
#include "gateway/api/executions/code_routes.h"
#include "gateway/http/errors.h"

namespace sandgate::api {
namespace {

constexpr double kShortestTimeoutSeconds = 0.001;
constexpr double kLongestTimeoutSeconds = 86'400;
constexpr std::int64_t kMostMegabytes = 10'000'000;
constexpr Millis kKeepAliveInterval = 10 * kSecond;

// Begins only when there is something to say, so that an early refusal keeps its HTTP status.
class EventStream {
 public:
  explicit EventStream(http::Exchange& exchange) : exchange_(&exchange) {}

  void send(std::string_view name, const Json& data) {
    begin();
    is_broken_ = is_broken_ || !exchange_->write_event(name, data);
  }

  bool client_left() {
    if (steady_ms() - last_write_ >= kKeepAliveInterval) {
      begin();
      is_broken_ = is_broken_ || !exchange_->write_keep_alive();
    }
    return is_broken_ || exchange_->client_left();
  }

 private:
  void begin() {
    if (!exchange_->has_replied()) {
      exchange_->begin_events();
    }
    last_write_ = steady_ms();
  }

  http::Exchange* exchange_;
  Millis last_write_ = steady_ms();
  bool is_broken_ = false;
};

Status stream_execution(const CodeParts& parts, const execution::ExecutionRequest& request,
                        http::Exchange& exchange) {
  EventStream events(exchange);
  const auto on_output = [&](execution::OutputStream stream, std::string_view text) {
    events.send(
        "output",
        Json::object({{"stream", stream == execution::OutputStream::kStdout ? "stdout" : "stderr"},
                      {"text", text}}));
  };
  const Result<execution::ExecutionResult> result =
      run_for_client(parts, exchange, request,
                     {.on_output = on_output, .should_stop = [&] { return events.client_left(); }});
  if (result) {
    events.send("result", to_json(*result));
  } else if (exchange.has_replied()) {
    events.send("error", http::openai_error(result.error()));
  } else {
    return Failure(result.error());
  }
  return {};
}

Status execute(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(const execution::ExecutionRequest request, parse_execution(body, exchange));
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY(const std::optional<bool> is_streamed, fields.flag("stream"));
  TRY(const credits::Ticket ticket, parts.billing.admit(exchange.caller(), 0));
  if (is_streamed.value_or(false)) {
    return stream_execution(parts, request, exchange);
  }
  TRY(const execution::ExecutionResult result,
      run_for_client(parts, exchange, request,
                     {.should_stop = [&] { return exchange.client_left(); }}));
  exchange.send_json(to_json(result));
  return {};
}

Result<execution::ExecutionResult> run_in_named_container(
    const CodeParts& parts, const Caller& caller, execution::ExecutionRequest request,
    const execution::ExecutionObserver& observer) {
  TRY(execution::Container container, parts.containers.open(caller, request.session));
  TRY_OK(parts.containers.check_network(caller, container));
  if (!request.memory_bytes) {
    request.memory_bytes = parts.containers.memory_of(container);
  }
  Result<execution::ExecutionResult> result = parts.runner.run(caller, request, observer);
  parts.containers.note_use(container);
  return result;
}

Json without_value(const execution::Secret& secret) {
  return Json::object({{"name", secret.name},
                       {"hosts", Json::strings(texts_of(secret.hosts))},
                       {"updated_at", format_time(secret.updated_at)}});
}

Status list_secrets(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const std::vector<execution::Secret> secrets,
      parts.secrets.all_of(exchange.caller().user_id));
  Json data = Json::array();
  for (const execution::Secret& secret : secrets) {
    data.push(without_value(secret));
  }
  exchange.send_json(
      Json::object({{"data", std::move(data)}, {"has_more", false}, {"next", nullptr}}));
  return {};
}

Result<std::vector<executor::HostRule>> parse_hosts(const JsonFields& fields) {
  TRY(const std::vector<std::string> texts, fields.texts("hosts"));
  auto hosts = executor::parse_host_rules(texts);
  return hosts ? hosts : invalid_field("hosts", "has a bad entry: " + hosts.error().message);
}

Status put_secret(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  execution::Secret secret{.name = exchange.parameter("name"), .updated_at = system_clock().now()};
  // A misspelt `hosts` would hand the value to code.
  TRY_OK(fields.allow_only({"value", "hosts"}));
  TRY(secret.value, fields.required_text("value"));
  // So would a script that only renews the value, if that dropped the hosts.
  TRY(secret.hosts, body.has("hosts")
                        ? parse_hosts(fields)
                        : parts.secrets.hosts_of(exchange.caller().user_id, secret.name));
  TRY(const executor::IfExists if_exists, if_exists_of(exchange));
  TRY_OK(parts.secrets.put(exchange.caller().user_id, secret, if_exists));
  exchange.send_json(without_value(secret));
  return {};
}

Status delete_secret(const CodeParts& parts, http::Exchange& exchange) {
  const std::string& name = exchange.parameter("name");
  TRY_OK(parts.secrets.remove(exchange.caller().user_id, name));
  exchange.send_json(Json::object({{"name", name}, {"deleted", true}}));
  return {};
}

}  // namespace

Result<std::string> chosen_workspace(const Json& body, const http::Exchange& exchange) {
  TRY(const JsonFields fields, JsonFields::of(body));
  const std::string_view header = exchange.header("X-Sandgate-Workspace");
  return fields.text("workspace", std::string(header.empty() ? "default" : header));
}

Result<execution::ExecutionRequest> parse_execution(const Json& body,
                                                    const http::Exchange& exchange) {
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"language", "code", "workspace", "timeout_s", "packages", "max_cost",
                            "stream", "container", "conversation", "memory_mb"}));
  execution::ExecutionRequest request{.request_id = exchange.request_id()};
  TRY(request.language, fields.required_text("language"));
  TRY(request.code, fields.required_text("code"));
  TRY(request.packages, fields.texts("packages"));
  TRY(request.workspace, chosen_workspace(body, exchange));
  if (body.has("container")) {
    TRY(request.session, fields.required_text("container"));
    if (request.session.empty()) {
      return invalid_field("container", "must not be empty");
    }
    if (body.has("workspace") && request.workspace != request.session) {
      return invalid_field("workspace", "must be left out, since a container has its own files");
    }
    request.workspace = request.session;
  } else if (body.has("conversation")) {
    if (!exchange.caller().key_id.empty()) {
      return fail(Code::kForbidden, "An API key cannot run code in a web conversation's sandbox.");
    }
    TRY(request.session, fields.required_text("conversation"));
  }
  TRY(const std::optional<std::int64_t> megabytes, fields.integer("memory_mb", 1, kMostMegabytes));
  if (megabytes) {
    request.memory_bytes = *megabytes * kMiB;
  }
  TRY(const std::optional<double> seconds,
      fields.number("timeout_s", kShortestTimeoutSeconds, kLongestTimeoutSeconds));
  if (seconds) {
    request.timeout = std::llround(*seconds * kSecond);
  }
  if (body.has("max_cost")) {
    TRY(request.max_cost, credits::credits_from_json(body["max_cost"], "max_cost"));
  }
  return request;
}

Result<execution::ExecutionResult> run_for_client(const CodeParts& parts,
                                                  const http::Exchange& exchange,
                                                  const execution::ExecutionRequest& request,
                                                  const execution::ExecutionObserver& observer) {
  const bool is_container = !request.session.empty() && request.session == request.workspace;
  Result<execution::ExecutionResult> result =
      is_container ? run_in_named_container(parts, exchange.caller(), request, observer)
                   : parts.runner.run(exchange.caller(), request, observer);
  if (!result) {
    return Failure(exchange.explain(std::move(result.error())));
  }
  if (result->status == execution::ExecutionStatus::kCancelled) {
    if (Error cause = exchange.explain({.code = Code::kCancelled});
        cause.code != Code::kCancelled) {
      return Failure(std::move(cause));
    }
  }
  return result;
}

void add_execution_routes(const CodeParts& parts, http::Routes& routes) {
  routes.add(user_route("POST", "/v1/executions", "Run code in a sandbox", parts, execute));
}

void add_secret_routes(const CodeParts& parts, http::Routes& routes) {
  routes.add(user_route("GET", "/v1/secrets", "List the names of secrets", parts, list_secrets));
  routes.add(user_route("PUT", "/v1/secrets/{name}", "Set a secret", parts, put_secret));
  routes.add(user_route("DELETE", "/v1/secrets/{name}", "Delete a secret", parts, delete_secret));
}

}  // namespace sandgate::api

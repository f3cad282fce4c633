// The services of envd, E2B's agent: commands, terminals, files and watches, over Connect with
// JSON.
#include <algorithm>
#include <array>

#include "common/text.h"
#include "gateway/api/e2b/agent_call.h"
#include "gateway/api/e2b/errors.h"
#include "gateway/api/e2b/routes.h"
#include "gateway/http/json_body.h"

namespace sandgate::api::e2b {
namespace {

constexpr Millis kLongestTimeout = 365 * kDay;
constexpr std::array kProcessCalls = {"List", "SendInput", "SendSignal", "CloseStdin", "Update"};
constexpr std::array kFileCalls = {"Stat",   "ListDir",       "MakeDir",          "Move",
                                   "Remove", "CreateWatcher", "GetWatcherEvents", "RemoveWatcher"};

Millis timeout_of(const http::Exchange& exchange) {
  return std::clamp<Millis>(parse_int(exchange.header("Connect-Timeout-Ms")).value_or(0), 0,
                            kLongestTimeout);
}

Result<Json> parse_message(std::string_view text, http::Exchange& exchange) {
  TRY(Json message, http::parse_body(text, exchange.memory()));
  return message.is_object() ? Result<Json>(std::move(message))
                             : fail(Code::kInvalid, "A message must be a JSON object");
}

Status read_messages(http::Exchange& exchange, const std::function<Status(Json)>& receive) {
  if (!exchange.header("Content-Type").starts_with(kStreamType)) {
    return fail(Code::kInvalid, "A stream must have the type application/connect+json");
  }
  http::EnvelopeReader reader(kMaxMessageBytes);
  const auto take = [&](std::uint8_t flags, std::string_view content) -> Status {
    if (flags != http::kMessageEnvelope) {
      return fail(Code::kInvalid, "A message of the stream is compressed, or has unknown flags");
    }
    TRY(Json message, parse_message(content, exchange));
    return receive(std::move(message));
  };
  TRY_OK(exchange.stream_body([&](std::string_view bytes) -> Status {
    TRY_OK(exchange.memory().grow(std::ssize(bytes)));
    return reader.feed(bytes, take);
  }));
  return reader.unread_bytes() == 0 ? Status()
                                    : fail(Code::kInvalid, "The stream ends within a message");
}

Status serve_unary(const char* name, const Run& run, http::Exchange& exchange) {
  TRY(const std::string body, exchange.read_body());
  TRY(Json request, parse_message(body, exchange));
  return answer_with_json(
      run, exchange,
      {.call = name, .request = std::move(request), .timeout = timeout_of(exchange)});
}

Status serve_stream(execution::Machines& machines, std::string_view name, const Run& run,
                    http::Exchange& exchange) {
  AgentCall::Opening opening{
      .call = std::string(name), .request = Json(), .timeout = timeout_of(exchange)};
  const Failure not_one = fail(Code::kInvalid, "The call takes exactly one message");
  TRY_OK(read_messages(exchange, [&](Json message) {
    return std::exchange(opening.request, std::move(message)).is_null() ? Status() : not_one;
  }));
  if (opening.request.is_null()) {
    return not_one;
  }
  // A program reads the stream of a background command only when it waits for it.
  exchange.allow_slow_reader(kHour);
  TRY(opening.environment, machines.environment_of(run->record));
  TRY(AgentCall call, AgentCall::open(run, exchange, opening));

  const auto send = [&exchange](std::string_view message) {
    return write_to_client(exchange, kStreamType, http::envelope(http::kMessageEnvelope, message));
  };
  const char* keep_alive =
      name == "WatchDir" ? R"({"keepalive":{}})" : R"({"event":{"keepalive":{}}})";
  Status ended = call.receive({.on_message = send, .on_silence = [&] { (void)send(keep_alive); }});
  if (!ended && !exchange.has_replied()) {
    return ended;
  }
  return write_to_client(exchange, kStreamType,
                         ended ? http::envelope(http::kLastEnvelope, "{}")
                               : last_envelope_for(exchange.explain(ended.error())));
}

Status serve_stream_input(const Run& run, http::Exchange& exchange) {
  Json process;
  TRY_OK(read_messages(exchange, [&](const Json& message) -> Status {
    if (message.has("start")) {
      process = message["start"]["process"];
    } else if (message.has("data")) {
      const Json request =
          Json::object({{"process", process}, {"input", message["data"]["input"]}});
      TRY(AgentCall call,
          AgentCall::open(run, exchange, {.call = "SendInput", .request = request}));
      TRY_OK(call.answer());
    }
    return {};
  }));
  exchange.send(
      200, kStreamType,
      http::envelope(http::kMessageEnvelope, "{}") + http::envelope(http::kLastEnvelope, "{}"));
  return {};
}

}  // namespace

void add_connect_routes(execution::Machines& machines, http::Routes& routes) {
  const auto add = [&](const std::string& service, const char* name, RunHandler handler) {
    routes.add(into_sandbox(machines, Proof::kAccessToken,
                            {.method = "POST",
                             .pattern = "/e2b/" + service + "/" + name,
                             .max_body_bytes = http::Route::kPromptBody},
                            std::move(handler), send_connect_error));
  };
  const auto add_stream = [&](const std::string& service, const char* name) {
    add(service, name, [&machines, name](const Run& run, http::Exchange& exchange) {
      return serve_stream(machines, name, run, exchange);
    });
  };
  const std::string processes = "process.Process";
  const std::string files = "filesystem.Filesystem";
  for (const char* name : kProcessCalls) {
    add(processes, name, std::bind_front(serve_unary, name));
  }
  for (const char* name : kFileCalls) {
    add(files, name, std::bind_front(serve_unary, name));
  }
  add_stream(processes, "Start");
  add_stream(processes, "Connect");
  add_stream(files, "WatchDir");
  add(processes, "StreamInput", serve_stream_input);
  routes.add(into_sandbox(
      machines, Proof::kAccessToken, {.method = "GET", .pattern = "/e2b/health"},
      [](const Run&, http::Exchange&) { return Status(); }, send_error));
}

}  // namespace sandgate::api::e2b

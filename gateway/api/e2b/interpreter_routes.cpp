// E2B's code interpreter: running code, and its contexts.
#include "common/json_fields.h"
#include "gateway/api/e2b/agent_call.h"
#include "gateway/api/e2b/errors.h"
#include "gateway/api/e2b/options.h"
#include "gateway/api/e2b/routes.h"

namespace sandgate::api::e2b {
namespace {

constexpr std::string_view kLinesType = "application/x-ndjson";

Status execute(execution::Machines& machines, const Run& run, http::Exchange& exchange) {
  AgentCall::Opening opening{.call = "execute"};
  TRY(opening.request, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(opening.request));
  TRY_OK(fields.required_text("code"));
  TRY_OK(variables_in(fields, "env_vars"));
  TRY(opening.environment, machines.environment_of(run->record));
  TRY(AgentCall call, AgentCall::open(run, exchange, opening));

  const auto send = [&exchange](std::string_view event) {
    return write_to_client(exchange, kLinesType, std::string(event) + "\n");
  };
  Status ended = call.receive(
      {.on_message = send, .on_silence = [&] { (void)send(R"({"type":"keepalive"})"); }});
  // Here the SDKs take a broken connection for the sign to ask whether the sandbox still runs.
  if (ended || !exchange.has_replied() || ended.error().code == Code::kUpstream) {
    return ended;
  }
  const std::string message = exchange.explain(ended.error()).message;
  return send(
      Json::object(
          {{"type", "error"}, {"name", "SandboxError"}, {"value", message}, {"traceback", ""}})
          .dump());
}

Status change_contexts(const char* call, const Run& run, http::Exchange& exchange) {
  TRY(Json request, exchange.read_json());
  TRY_OK(JsonFields::of(request));
  request.set("id", exchange.parameter("id"));
  return answer_with_json(run, exchange, {.call = call, .request = std::move(request)});
}

}  // namespace

void add_interpreter_routes(execution::Machines& machines, http::Routes& routes) {
  routes.add(into_sandbox(
      machines, Proof::kAccessToken,
      {.method = "POST", .pattern = "/e2b/execute", .max_body_bytes = http::Route::kPromptBody},
      std::bind_front(execute, std::ref(machines)), send_error));
  const auto add = [&](const char* method, const char* pattern, const char* call) {
    routes.add(into_sandbox(machines, Proof::kEitherToken, {.method = method, .pattern = pattern},
                            std::bind_front(change_contexts, call), send_error));
  };
  add("GET", "/e2b/contexts", "list_contexts");
  add("POST", "/e2b/contexts", "create_context");
  add("DELETE", "/e2b/contexts/{id}", "remove_context");
  add("POST", "/e2b/contexts/{id}/restart", "restart_context");
}

}  // namespace sandgate::api::e2b

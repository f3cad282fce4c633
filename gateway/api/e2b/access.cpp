#include "gateway/api/e2b/access.h"

#include <fmt/core.h>

#include "common/crypto.h"
#include "common/text.h"

namespace sandgate::api::e2b {
namespace {

using execution::Machines;

Failure refused(std::string message) { return fail(Code::kUnauthenticated, std::move(message)); }

std::string signature_of(const http::Exchange& exchange, const std::string& token) {
  const std::string expiry = exchange.query("signature_expiration");
  const std::string text = fmt::format(
      "{}:{}:{}:{}{}{}", exchange.query("path"), exchange.method() == "POST" ? "write" : "read",
      exchange.query("username"), token, expiry.empty() ? "" : ":", expiry);
  std::string signature = "v1_" + to_base64(sha256(text));
  std::erase(signature, '=');
  return signature;
}

// A signed link names no sandbox, so each is tried.
Result<std::string> signer_of(Machines& machines, const http::Exchange& exchange) {
  const std::string signature = exchange.query("signature");
  const std::string expiry = exchange.query("signature_expiration");
  for (const std::string& id : machines.ids_held()) {
    if (equals_constant_time(
            signature, signature_of(exchange, machines.token_of(id, Machines::Token::kAccess)))) {
      if (!expiry.empty() && parse_int(expiry).value_or(0) < system_clock().now() / kSecond) {
        return refused("signature is already expired");
      }
      return id;
    }
  }
  return refused("The signature is of no running sandbox");
}

Result<std::string> proven_id(Machines& machines, Proof proof, const http::Exchange& exchange) {
  if (proof == Proof::kTokenOrSignature && !exchange.query("signature").empty()) {
    return signer_of(machines, exchange);
  }
  std::string id(exchange.header("E2b-Sandbox-Id"));
  const auto shows = [&](std::string_view header, Machines::Token kind) {
    return equals_constant_time(exchange.header(header), machines.token_of(id, kind));
  };
  if (shows("X-Access-Token", Machines::Token::kAccess) ||
      (proof == Proof::kEitherToken &&
       shows("E2B-Traffic-Access-Token", Machines::Token::kTraffic))) {
    return id;
  }
  return refused("The call needs E2b-Sandbox-Id, and that sandbox's token in X-Access-Token");
}

Result<Run> reach(Machines& machines, Proof proof, const http::Exchange& exchange) {
  TRY(const std::string id, proven_id(machines, proof, exchange));
  TRY_OK(check_port(exchange));
  return machines.reach(id, exchange.request_id());
}

}  // namespace

http::Route into_sandbox(Machines& machines, Proof proof, http::Route route, RunHandler handler,
                         void (*send_error)(http::Exchange&, const Error&)) {
  const auto authenticate =
      [&machines, proof](const http::Exchange& exchange) -> Result<std::optional<Caller>> {
    TRY(const Run run, reach(machines, proof, exchange));
    return run->record.payer;
  };
  route.access = http::Access::kUser;
  route.protocol = std::make_shared<http::Protocol>(http::Protocol{authenticate, send_error});
  route.handler = [&machines, proof,
                   handler = std::move(handler)](http::Exchange& exchange) -> Status {
    TRY(const Run run, reach(machines, proof, exchange));
    return handler(run, exchange);
  };
  return route;
}

Status check_port(const http::Exchange& exchange) {
  const std::string_view port = exchange.header("E2b-Sandbox-Port");
  if (port.empty() || port == "49983" || port == "49999") {
    return {};
  }
  return fail(
      Code::kInvalid,
      "Sandgate gives sandboxes no public ports. Call the server from a command in the sandbox");
}

}  // namespace sandgate::api::e2b

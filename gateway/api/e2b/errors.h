// Errors in the shapes from which E2B's SDKs make their own exceptions.
#pragma once

#include <string_view>

#include "gateway/http/exchange.h"

namespace sandgate::api::e2b {

constexpr std::string_view kStreamType = "application/connect+json";
constexpr std::string_view kNoTemplates =
    "Sandgate has no templates or snapshots. Leave the template out, or name base or "
    "code-interpreter-v1, and install what you need in the sandbox";

// {code: STATUS, message}
void send_error(http::Exchange& exchange, const Error& error);
// {code: NAME, message}, as a reply or at the end of a stream.
void send_connect_error(http::Exchange& exchange, const Error& error);
std::string last_envelope_for(const Error& error);
// From such an object of the agent's.
Error error_from(const Json& described);

}  // namespace sandgate::api::e2b

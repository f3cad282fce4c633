// Calls into a sandbox carry no key. They name the sandbox, and show one of its tokens.
#pragma once

#include "gateway/execution/machines/machines.h"
#include "gateway/http/routes.h"

namespace sandgate::api::e2b {

using Run = std::shared_ptr<const execution::MachineRun>;
using RunHandler = std::function<Status(const Run&, http::Exchange&)>;

enum class Proof : std::uint8_t {
  kAccessToken,
  kEitherToken,       // The SDKs send only the traffic token to /contexts.
  kTokenOrSignature,  // For the links of download_url() and upload_url().
};

// Completes `route`, so that `handler` is called only for a caller with that proof.
http::Route into_sandbox(execution::Machines& machines, Proof proof, http::Route route,
                         RunHandler handler, void (*send_error)(http::Exchange&, const Error&));
// Refuses a call to a server that runs in the sandbox.
Status check_port(const http::Exchange& exchange);

}  // namespace sandgate::api::e2b

// A connection to a host that a secret is bound to. The proxy ends the sandbox's TLS here, puts
// the values into each request, and masks them in each reply.
#pragma once

#include "common/clock.h"
#include "gateway/execution/egress/link.h"
#include "gateway/execution/egress/substitution.h"

namespace sandgate::egress {

constexpr std::size_t kMaxHeadBytes = 32'768;
constexpr std::string_view kEndOfHead = "\r\n\r\n";
constexpr Millis kIdleTimeout = 5 * kMinute;

struct Intercepted {
  executor::Destination destination;
  bool is_tls = false;
  Fd client;
  std::string received;  // From the client, and not yet passed on.
  Fd server;
};

// Returns when the connection has ended.
Status intercept(Link& link, Intercepted connection);

}  // namespace sandgate::egress

// A connection to a host that a secret is bound to. The proxy ends the sandbox's TLS here, puts
// the values into each request, and masks them in each reply.
#pragma once

#include "gateway/execution/egress/link.h"
#include "gateway/execution/egress/masked_reply.h"

namespace sandgate::egress {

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

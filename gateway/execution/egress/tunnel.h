// One connection of a sandbox to the proxy.
#pragma once

#include "gateway/execution/egress/link.h"

namespace sandgate::egress {

// Returns when the connection has ended.
void serve_client(Link& link, Fd client);

}  // namespace sandgate::egress

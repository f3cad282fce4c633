// A listening socket that systemd keeps open while the server restarts. Clients then wait in its
// backlog, and none is refused.
#pragma once

#include <string>

#include "common/fd.h"

namespace sandgate::http {

// The socket of a socket unit, or the one that was kept for `address`. Empty if there is neither.
// One that was kept for another address is given up.
Fd take_kept_socket(const std::string& address);
// False if no service manager is there to keep it.
bool have_socket_kept(const Fd& socket, const std::string& address);

}  // namespace sandgate::http

// The system's resolver. Both calls block, unless the host is an address.
#pragma once

#include <netdb.h>

#include <memory>
#include <string>
#include <vector>

namespace sandgate {

using AddressList = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

// For stream sockets, with getaddrinfo's flags. Null if the host has no address.
AddressList look_up_addresses(const std::string& host, const char* port, int flags = 0);
// The same, as text.
std::vector<std::string> addresses_of(const std::string& host);

}  // namespace sandgate

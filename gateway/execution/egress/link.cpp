#include "gateway/execution/egress/link.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "common/address_lookup.h"
#include "executor/wire.h"

namespace sandgate::egress {
namespace {

constexpr std::size_t kMaxRefusals = 5;
constexpr int kConnectTimeout = 10 * kSecond;

Fd try_connect(Link& link, const addrinfo& address) {
  Fd server(socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(server.get(), address.ai_addr, address.ai_addrlen) < 0 && errno != EINPROGRESS) {
    return {};
  }
  const Link::Watch watch(link, server.get());
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  pollfd connecting{.fd = server.get(), .events = POLLOUT};
  if (TEMP_FAILURE_RETRY(poll(&connecting, 1, kConnectTimeout)) > 0) {
    getsockopt(server.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  const int on = 1;
  setsockopt(server.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return error == 0 ? std::move(server) : Fd();
}

}  // namespace

Link::Watch::Watch(Link& link, int socket) : link_(link), copy_(fcntl(socket, F_DUPFD_CLOEXEC, 0)) {
  const std::lock_guard lock(link_.mutex_);
  if (link_.has_ended_ || !copy_) {
    shutdown(socket, SHUT_RDWR);
  }
  link_.sockets_.insert(copy_.get());
}

Link::Watch::~Watch() {
  const std::lock_guard lock(link_.mutex_);
  link_.sockets_.erase(copy_.get());
}

Result<std::shared_ptr<const http::TlsContext>> Link::tls_as(
    const executor::Destination& host) const {
  TRY(const executor::Identity identity, issue_identity(trust_.authority, host));
  return http::TlsContext::from_pem(identity.certificate, identity.key);
}

Result<Fd> Link::connect_to(const executor::Destination& destination) {
  TRY(const std::vector<std::string> addresses, admit(policy_, destination, addresses_of));
  const std::string port = std::to_string(destination.port);
  for (const std::string& address : addresses) {
    const AddressList found =
        look_up_addresses(address, port.c_str(), AI_NUMERICHOST | AI_NUMERICSERV);
    if (Fd server = found ? try_connect(*this, *found) : Fd()) {
      return server;
    }
  }
  return fail(Code::kUpstream, fmt::format("{} could not be reached", destination.text()));
}

void Link::note_refusal(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (refusals_.size() < kMaxRefusals && refusals_.insert(message).second) {
    (void)executor::send_message(gateway_.get(), Json::object({{"refused", message}}));
  }
}

void Link::end() {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  for (const int socket : sockets_) {
    shutdown(socket, SHUT_RDWR);
  }
}

}  // namespace sandgate::egress

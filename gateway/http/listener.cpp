#include "gateway/http/listener.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "common/address_lookup.h"
#include "common/clock.h"
#include "gateway/http/kept_socket.h"

namespace sandgate::http {
namespace {

constexpr int kBacklog = 8192;

void set_flag(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

Result<Fd> listen_on(const std::string& host, int port) {
  const AddressList found = look_up_addresses(host, std::to_string(port).c_str(), AI_PASSIVE);
  errno = EADDRNOTAVAIL;  // For a name that does not resolve.
  for (const addrinfo* address = found.get(); address != nullptr; address = address->ai_next) {
    Fd listening(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    set_flag(listening, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->ai_family == AF_INET6) {
      set_flag(listening, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    if (::bind(listening.get(), address->ai_addr, address->ai_addrlen) == 0 &&
        listen(listening.get(), kBacklog) == 0) {
      return listening;
    }
  }
  return fail_errno(fmt::format("Cannot listen on {}:{}", host, port));
}

}  // namespace

Result<std::unique_ptr<Listener>> Listener::bind(const std::string& host, int port) {
  const std::string address = fmt::format("{}:{}", host, port);
  Fd socket = take_kept_socket(address);
  bool is_kept = true;
  if (!socket) {
    TRY(socket, listen_on(host, port));
    is_kept = have_socket_kept(socket, address);
  }
  return std::unique_ptr<Listener>(new Listener(std::move(socket), is_kept));
}

Listener::Listener(Fd socket, bool is_kept)
    : socket_(std::move(socket)), is_kept_(is_kept), stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  set_flag(socket_, IPPROTO_TCP, TCP_NODELAY, 1);  // Its connections inherit this.
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
}

int Listener::port() const {
  sockaddr_in6 address{};  // IPv4 has its port in the same place.
  socklen_t length = sizeof address;
  getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &length);
  return ntohs(address.sin6_port);
}

Status Listener::accept_all(const std::function<void(Fd)>& on_connection) {
  std::array<pollfd, 2> watched{{{stop_signal_.get(), POLLIN, 0}, {socket_.get(), POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), -1) < 0 || watched.front().revents == 0) {
    if (Fd client(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)); client) {
      on_connection(std::move(client));
    } else if (errno == EINVAL || errno == EBADF) {
      return fail_errno("accept");
    } else {
      sleep_ms(1);  // The client is gone already, or descriptors are short for now.
    }
  }
  if (!is_kept_) {
    shutdown(socket_.get(), SHUT_RDWR);  // Clients should turn elsewhere, and not wait in vain.
  }
  return {};
}

void Listener::stop_accepting() { eventfd_write(stop_signal_.get(), 1); }

}  // namespace sandgate::http

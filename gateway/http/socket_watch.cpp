#include "gateway/http/socket_watch.h"

#include <poll.h>
#include <sys/epoll.h>

namespace sandgate::http {

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLRDHUP == EPOLLRDHUP);

SocketWatch::SocketWatch(int socket)
    : socket_(socket),
      is_working_(fiber_.loop().watch(socket, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, *this)) {}

SocketWatch::~SocketWatch() { fiber_.loop().unwatch(socket_); }

bool SocketWatch::has_seen(short events) const {
  const std::uint32_t endings = EPOLLHUP | EPOLLERR | (events == POLLIN ? EPOLLRDHUP : 0U);
  return (seen_ & (static_cast<std::uint32_t>(events) | endings)) != 0;
}

void SocketWatch::forget(short events) { seen_ &= ~static_cast<std::uint32_t>(events); }

bool SocketWatch::wait(short events, Millis deadline) {
  while (!has_seen(events) && steady_ms() < deadline) {
    fiber_.park(deadline);
  }
  return has_seen(events);
}

void SocketWatch::on_events(int /*descriptor*/, std::uint32_t events) {
  seen_ |= events;
  fiber_.wake();
}

}  // namespace sandgate::http

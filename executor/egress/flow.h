// Copies bytes between two sockets that do not block.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <string>

namespace sandgate::executor {

// One direction of a connection.
struct Flow {
  static constexpr std::size_t kChunkBytes = 32'768;

  int from = -1;
  int to = -1;
  std::string pending;
  bool has_ended = false;

  [[nodiscard]] pollfd wanted() const {
    if (!pending.empty()) {
      return {.fd = to, .events = POLLOUT};
    }
    return {.fd = has_ended ? -1 : from, .events = POLLIN};
  }

  // False when the other side takes no more.
  bool advance() {
    if (pending.empty()) {
      pending.resize(kChunkBytes);
      const ssize_t size = recv(from, pending.data(), pending.size(), 0);
      has_ended = size == 0 || (size < 0 && errno != EAGAIN);
      pending.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
      return !has_ended || shutdown(to, SHUT_WR) == 0;
    }
    const ssize_t size = send(to, pending.data(), pending.size(), MSG_NOSIGNAL);
    pending.erase(0, static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    return size >= 0 || errno == EAGAIN;
  }
};

}  // namespace sandgate::executor

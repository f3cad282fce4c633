// What a fiber's loop has seen of a socket. It spares the fiber the system calls that would only
// say "nothing yet".
#pragma once

#include "common/event_loop.h"

namespace sandgate::http {

// For the fiber that made it. Events are poll's.
class SocketWatch final : private EventLoop::Watcher {
 public:
  explicit SocketWatch(int socket);
  SocketWatch(const SocketWatch&) = delete;
  SocketWatch& operator=(const SocketWatch&) = delete;
  ~SocketWatch();

  [[nodiscard]] bool is_working() const { return is_working_; }
  // True for all events once the peer has closed.
  [[nodiscard]] bool has_seen(short events) const;
  // After a read or write has used up what the socket had.
  void forget(short events);
  bool wait(short events, Millis deadline);

 private:
  void on_events(int descriptor, std::uint32_t events) override;

  Fiber& fiber_ = *Fiber::current();
  int socket_;
  bool is_working_;
  std::uint32_t seen_ = 0;
};

}  // namespace sandgate::http

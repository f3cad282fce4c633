// The socket on which the server takes connections.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "common/fd.h"

namespace sandgate::http {

class Listener {
 public:
  // Port 0 takes any free port.
  static Result<std::unique_ptr<Listener>> bind(const std::string& host, int port);

  [[nodiscard]] int port() const;
  // Returns after stop_accepting(), or with an error.
  Status accept_all(const std::function<void(Fd)>& on_connection);
  // From any thread.
  void stop_accepting();

 private:
  explicit Listener(Fd socket) : socket_(std::move(socket)) {}

  Fd socket_;
  std::atomic<bool> is_stopping_ = false;
};

}  // namespace sandgate::http

// The socket on which the server takes connections.
#pragma once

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
  // True if the socket stays open for the next server.
  [[nodiscard]] bool is_kept() const { return is_kept_; }
  // Returns after stop_accepting(), or with an error.
  Status accept_all(const std::function<void(Fd)>& on_connection);
  // From any thread.
  void stop_accepting();

 private:
  Listener(Fd socket, bool is_kept);

  Fd socket_;
  bool is_kept_;
  Fd stop_signal_;
};

}  // namespace sandgate::http

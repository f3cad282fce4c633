// The HTTP server: a fiber for each connection.
#pragma once

#include <memory>
#include <string>

#include "gateway/base/metrics.h"
#include "gateway/http/budget.h"
#include "gateway/http/routes.h"
#include "gateway/http/settings.h"

namespace sandgate::http {

class Server {
 public:
  // The arguments must outlive the server. Clients that connect wait in the backlog until start().
  static Result<std::unique_ptr<Server>> bind(const std::string& host, int port,
                                              const Settings& settings, MemoryBudget& budget,
                                              base::Metrics& metrics);
  virtual ~Server() = default;

  [[nodiscard]] virtual int port() const = 0;
  virtual void start(const Routes& routes) = 0;
  // For connections from now on. It cannot turn TLS on or off.
  virtual void renew_certificate(std::shared_ptr<const TlsContext> tls) = 0;
  // Takes no more requests, and gives those under way the drain timeout. The rest then see their
  // client as gone; it returns when they have settled. If its socket is kept for the next
  // server, it first serves on until the present requests end, for the drain timeout at most.
  // `cancel_work` is called once, when the requests have ended or their time is up.
  virtual void drain(const std::function<void()>& cancel_work) = 0;
};

}  // namespace sandgate::http

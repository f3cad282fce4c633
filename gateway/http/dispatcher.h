// Takes a request to its handler: route, CORS, authentication, room, log.
#pragma once

#include <map>
#include <mutex>

#include "gateway/base/metrics.h"
#include "gateway/http/routes.h"
#include "gateway/http/socket_exchange.h"

namespace sandgate::http {

// Thread-safe.
class Dispatcher {
 public:
  Dispatcher(const Routes& routes, const Settings& settings, base::Metrics& metrics);

  // True if the connection can take another request.
  bool serve(SocketExchange& exchange);

 private:
  class Seat;
  struct Entry {
    const Route* route;
    std::vector<std::string_view> segments;
  };

  Status route_and_handle(SocketExchange& exchange, const Route*& route);
  Status handle(SocketExchange& exchange, const Route& route);
  Result<const Route*> find_route(SocketExchange& exchange) const;
  Status authenticate(SocketExchange& exchange, const Route& route) const;
  bool allow_origin(Exchange& exchange) const;
  void record(const SocketExchange& exchange, const Route* route, RequestNotes& notes);

  const Routes& routes_;
  const Settings& settings_;
  base::Metrics& metrics_;
  std::vector<Entry> entries_;

  std::mutex seats_mutex_;
  std::map<std::string, std::int64_t> seats_by_account_;
  std::int64_t seats_taken_ = 0;
};

}  // namespace sandgate::http

// Private to the transport: one loop's HTTP/2 connections. A call never waits for one. It takes a
// free place or goes through libcurl, which therefore reports every failure to connect.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "gateway/http/client/http2_connection.h"

namespace sandgate::http {

// For the thread of its loop.
class Http2Pool {
 public:
  Http2Pool(EventLoop& loop, Http2Owner& owner) : loop_(loop), owner_(owner) {}

  // False if the call was not taken. It opens a connection for later calls when places run short.
  bool begin(TransferState& transfer);
  // No call may be under way. `closed` runs once the last connection has ended.
  void close(std::function<void()> closed);

 private:
  struct Site {
    Http2Origin origin;
    std::string ca_file;
    std::shared_ptr<const TlsContext> tls;
    std::list<Http2Connection> connections;
    Millis next_try_at = 0;
  };

  Site& site_of(const Endpoint& endpoint);
  void open_connection(Site& site);
  static void connect_and_serve(Site& site, Http2Connection& http2);
  void report_if_closed();

  EventLoop& loop_;
  Http2Owner& owner_;
  std::map<std::string, Site> sites_;  // By base URL.
  std::function<void()> closed_;
};

}  // namespace sandgate::http

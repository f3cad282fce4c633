// Private to the transport: one HTTP/2 connection to a provider, over nghttp2. Each call has a
// window of its own, so a slow reader holds back its own answer and no other.
#pragma once

#include <functional>
#include <map>

#include "common/event_loop.h"
#include "gateway/http/client/transfer_state.h"
#include "gateway/http/connection.h"

struct nghttp2_session;

namespace sandgate::http {

// Where an endpoint's calls go.
struct Http2Origin {
  std::string host;  // IPv6 has no brackets here.
  std::string port;
  std::string authority;
  std::string base_path;
};

// Who is told of the end of a call.
class Http2Owner {
 public:
  virtual void end(TransferState& transfer, Progress::End how, const char* cause) = 0;
  // The provider has not begun on it, so it can be sent again.
  virtual void send_another_way(TransferState& transfer) = 0;

 protected:
  ~Http2Owner() = default;
};

// For the thread of one loop.
class Http2Connection {
 public:
  Http2Connection(const Http2Origin& origin, Http2Owner& owner);
  Http2Connection(const Http2Connection&) = delete;
  Http2Connection& operator=(const Http2Connection&) = delete;
  ~Http2Connection();

  // On a fiber. It returns when the connection has ended, and every call on it.
  void serve(Connection& connection);
  // It takes no more calls, and closes after its last.
  void retire();

  [[nodiscard]] bool has_been_ready() const { return has_settings_; }
  [[nodiscard]] std::int64_t free_places() const;
  // False if it was not taken.
  bool begin(TransferState& transfer);
  void resume(TransferState& transfer);
  void abort(TransferState& transfer);

 private:
  struct Callbacks;
  struct Stream {
    TransferState* transfer;
    std::string_view unsent;
    std::size_t unacknowledged = 0;  // Bytes for which the window stays closed.
    int status = 0;
    bool was_sent = false;
    bool is_whole = false;
  };

  Stream* find(std::int32_t id);
  void close_stream(std::int32_t id, bool was_refused, const char* cause);
  bool send_frames(Connection& connection);
  void wake();

  const Http2Origin& origin_;
  Http2Owner& owner_;
  nghttp2_session* session_ = nullptr;
  Fiber* fiber_ = nullptr;
  std::map<std::int32_t, Stream> streams_;
  Millis last_use_ = steady_ms();
  bool has_settings_ = false;
  bool is_retired_ = false;
  bool has_orders_ = false;  // They can come while the fiber waits for something else.
};

}  // namespace sandgate::http

// One HTTP request and its reply, as a handler sees them. Not for two threads at once.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/caller.h"
#include "common/clock.h"
#include "common/json.h"

namespace sandgate::http {

class MemoryShare;

class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual const std::string& method() const = 0;
  [[nodiscard]] virtual const std::string& path() const = 0;  // Not decoded.
  // A {name} of the route's pattern, decoded.
  [[nodiscard]] virtual const std::string& parameter(std::string_view name) const = 0;
  // These two are empty when absent. A query value is decoded; a header value is as it was sent.
  [[nodiscard]] virtual std::string query(std::string_view name) const = 0;
  [[nodiscard]] virtual std::string_view header(std::string_view name) const = 0;
  // Of a name that may be sent several times.
  [[nodiscard]] virtual std::vector<std::string> query_values(std::string_view name) const = 0;
  // Decoded, with or without a value, and as often as each was sent.
  [[nodiscard]] virtual std::vector<std::string> query_names() const = 0;
  [[nodiscard]] virtual std::vector<std::string> header_names() const = 0;
  [[nodiscard]] virtual const std::string& request_id() const = 0;
  // These two believe forwarding headers only from a trusted proxy.
  [[nodiscard]] virtual std::string client_address() const = 0;
  [[nodiscard]] virtual bool is_secure() const = 0;
  // Empty on a public route.
  [[nodiscard]] virtual const Caller& caller() const = 0;
  // Tags the request's charges, if it makes a valid tag. It replaces a key's default, but not the
  // header's.
  virtual void offer_tag(std::string_view name, std::string_view value) = 0;
  // From the `metadata` and `user` of a body.
  void offer_tags(const Json& metadata, const Json& user);

  // The body can be read once, in one of three ways, up to the route's limit.
  virtual Status stream_body(const std::function<Status(std::string_view)>& receive) = 0;
  virtual Result<std::string> read_body() = 0;
  Result<Json> read_json();  // An empty body is an empty object.

  // Before the reply begins. Control characters in the value become spaces.
  virtual void set_header(std::string_view name, std::string_view value) = 0;
  virtual void send(int status, std::string_view content_type, std::string_view body) = 0;
  void send_json(const Json& body, int status = 200);

  // Begins a 200 reply whose body follows through write(). It ends well when the handler returns
  // success; an error breaks the connection, so that the client cannot take it for whole.
  virtual void begin_stream(std::string_view content_type,
                            std::optional<std::int64_t> length = {}) = 0;
  // In place of server.write_timeout_s, for this reply.
  virtual void allow_slow_reader(Millis patience) = 0;
  // Sends before the handler next waits, at the latest. False when the client has left or stopped
  // reading.
  virtual bool write(std::string_view bytes) = 0;
  void begin_events();
  // One server-sent event. An empty `name` or `id` is left out.
  bool write_event(std::string_view name, const Json& data, std::string_view id = {});
  bool write_keep_alive();

  [[nodiscard]] virtual bool has_replied() const = 0;
  // Also true once the server, while stopping, has run out of patience.
  virtual bool client_left() = 0;
  // The error to show for work that ended with `error`. A kCancelled that the server's own shutdown
  // caused becomes a kUnavailable that says so, for the client is still there to read it. An error
  // that a handler returns passes through this by itself; one that it writes into a stream does
  // not. The request then counts as failed, whatever its status.
  [[nodiscard]] virtual Error explain(Error error) const = 0;

  // This request's part of the memory budget, under its caller's account.
  virtual MemoryShare& memory() = 0;
};

}  // namespace sandgate::http

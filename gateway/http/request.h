// The head of a request, and the strict reading of its body.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gateway/http/connection.h"

namespace sandgate::http {

struct RequestHead {
  struct Header {
    std::string name;
    std::string value;
  };

  [[nodiscard]] std::string_view header(std::string_view name) const;

  std::string method;
  std::string path;
  std::string query;
  bool is_http_1_0 = false;
  std::vector<Header> headers;
};

struct Framing {
  bool is_chunked = false;
  std::int64_t length = 0;
  std::string encoding;  // In lower case. Empty for none.

  [[nodiscard]] bool is_encoded() const { return !encoding.empty(); }
  [[nodiscard]] bool is_gzipped() const { return encoding == "gzip"; }
  [[nodiscard]] bool has_body() const { return is_chunked || length > 0; }
};

// Refuses whatever a proxy in front might read another way.
Result<Framing> framing_of(const RequestHead& head);

struct BodyLimits {
  std::int64_t max_bytes = 0;
  Millis read_timeout = 0;
  bool may_trickle = false;  // Otherwise a sender that is slow for long is cut off.
};

using BodySink = std::function<Status(std::string_view)>;

Failure body_too_large(std::int64_t max_bytes);
Status read_framed_body(Connection& connection, const Framing& framing, const BodyLimits& limits,
                        const BodySink& receive);

}  // namespace sandgate::http

// Passes a host's reply on to the sandbox, with the values of secrets masked.
#pragma once

#include "common/clock.h"
#include "common/config.h"
#include "gateway/execution/egress/substitution.h"
#include "gateway/execution/secrets/masking.h"
#include "gateway/http/connection.h"

namespace sandgate::egress {

constexpr std::size_t kMaxHeadBytes = 32'768;
constexpr std::string_view kEndOfHead = "\r\n\r\n";
constexpr Millis kIdleTimeout = 5 * kMinute;
constexpr http::BodyLimits kAnyBody{
    .max_bytes = INT64_MAX / kSecond, .read_timeout = kIdleTimeout, .may_trickle = true};

Result<MessageHead> read_head(http::Connection& connection);
// Takes the framing out of the head, so that the proxy alone says where a body ends.
Result<http::Framing> take_framing(MessageHead& head);
Status write_body(http::Connection& connection, std::string_view bytes, bool is_chunked);
Status status_of(bool was_written);

class MaskedReply {
 public:
  MaskedReply(http::Connection& server, http::Connection& client,
              const execution::SecretPatterns& patterns)
      : server_(server), client_(client), patterns_(patterns) {}

  // `client_stays` is whether it may send another request.
  Status pass_on(bool wants_body, bool client_stays);

  [[nodiscard]] bool has_begun() const { return has_begun_; }
  [[nodiscard]] bool server_stays() const { return server_stays_; }

 private:
  Status read_final_head();
  Status begin(std::optional<std::int64_t> length);
  Status read_body(const http::BodySink& sink);
  Status pass_masked(const std::function<Status(const http::BodySink&)>& source,
                     std::optional<std::int64_t> length);
  Status pass_gzipped();
  Status end();

  http::Connection& server_;
  http::Connection& client_;
  const execution::SecretPatterns& patterns_;
  MessageHead head_;
  http::Framing framing_;
  std::optional<std::int64_t> length_;  // As the host has stated it.
  bool client_stays_ = false;
  bool server_stays_ = false;
  bool has_begun_ = false;
  bool is_chunked_ = false;  // Towards the client.
};

}  // namespace sandgate::egress

#include "gateway/http/request.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "gateway/http/wire.h"

namespace sandgate::http {
namespace {

constexpr std::size_t kMaxChunkLineBytes = 32768;  // For a size, or for all trailers.
// A sender that averages less, after its first read timeout, is cut off.
constexpr std::int64_t kSlowestBytesPerSecond = 8192;

Failure malformed(std::string_view what) {
  return fail(Code::kInvalid, fmt::format("The request has {}", what), "malformed_request");
}

class BodyReader {
 public:
  BodyReader(Connection& connection, const BodyLimits& limits,
             const std::function<Status(std::string_view)>& receive)
      : connection_(connection), limits_(limits), receive_(receive) {}

  Status read_exactly(std::int64_t length) {
    if (length > limits_.max_bytes - received_) {
      return body_too_large(limits_.max_bytes);
    }
    for (const std::int64_t end = received_ + length; received_ < end;) {
      TRY(const std::string_view piece, connection_.read_some(end - received_, deadline()));
      TRY_OK(pass_on(piece));
    }
    return {};
  }

  Status read_chunks() {
    for (ChunkDecoder decoder; !decoder.is_done();) {
      TRY(const ChunkDecoder::Step step, decoder.decode(connection_.unread()));
      if (std::cmp_greater(step.announced, limits_.max_bytes - received_)) {
        return body_too_large(limits_.max_bytes);
      }
      connection_.skip(step.used);
      if (!step.content.empty()) {
        TRY_OK(pass_on(step.content));
      } else if (step.used == 0) {
        if (connection_.unread().size() > kMaxChunkLineBytes) {
          return malformed("a chunk size or trailers that do not end");
        }
        TRY_OK(connection_.read_more(kMaxChunkLineBytes, deadline()));
      }
    }
    return {};
  }

 private:
  [[nodiscard]] Millis deadline() const {
    const Millis earned = received_ * kSecond / kSlowestBytesPerSecond;
    const Millis now = steady_ms();
    return (limits_.may_trickle ? now : std::min(started_ + earned, now)) + limits_.read_timeout;
  }

  Status pass_on(std::string_view piece) {
    received_ += std::ssize(piece);
    const Millis before = steady_ms();
    TRY_OK(receive_(piece));
    started_ += steady_ms() - before;  // The receiver's time is not the sender's fault.
    return {};
  }

  Connection& connection_;
  const BodyLimits& limits_;
  const std::function<Status(std::string_view)>& receive_;
  Millis started_ = steady_ms();
  std::int64_t received_ = 0;
};

}  // namespace

std::string_view RequestHead::header(std::string_view name) const {
  for (const Header& each : headers) {
    if (equals_ignoring_case(each.name, name)) {
      return each.value;
    }
  }
  return {};
}

Result<Framing> framing_of(const RequestHead& head) {
  Framing framing;
  int framing_headers = 0;
  for (const auto& [name, value] : head.headers) {
    if (equals_ignoring_case(name, "Content-Length")) {
      const std::optional<std::int64_t> length = parse_int(value);
      if (!length || value.starts_with('-')) {
        return malformed("a Content-Length that is no size");
      }
      framing.length = *length;
      ++framing_headers;
    } else if (equals_ignoring_case(name, "Transfer-Encoding")) {
      if (!equals_ignoring_case(value, "chunked") || head.is_http_1_0) {
        return malformed("a Transfer-Encoding other than chunked");
      }
      framing.is_chunked = true;
      ++framing_headers;
    } else if (equals_ignoring_case(name, "Content-Encoding") &&
               !equals_ignoring_case(value, "identity")) {
      framing.encoding += to_lower(value);
    }
  }
  if (framing_headers > 1) {
    return malformed("more than one Content-Length or Transfer-Encoding");
  }
  return framing;
}

Failure body_too_large(std::int64_t max_bytes) {
  return fail(
      Code::kTooLarge,
      fmt::format("The request body is larger than this route's limit of {} bytes", max_bytes),
      "request_too_large");
}

Status read_framed_body(Connection& connection, const Framing& framing, const BodyLimits& limits,
                        const std::function<Status(std::string_view)>& receive) {
  BodyReader reader(connection, limits, receive);
  return framing.is_chunked ? reader.read_chunks() : reader.read_exactly(framing.length);
}

}  // namespace sandgate::http

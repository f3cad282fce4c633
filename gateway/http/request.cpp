#include "gateway/http/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "common/text.h"

namespace sandgate::http {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::size_t kMaxLineBytes = 1024;
constexpr int kMaxTrailers = 32;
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
      received_ += std::ssize(piece);
      const Millis before = steady_ms();
      TRY_OK(receive_(piece));
      started_ += steady_ms() - before;  // The receiver's time is not the sender's fault.
    }
    return {};
  }

  Status read_chunks() {
    while (true) {
      TRY(const std::int64_t length, read_chunk_length());
      if (length == 0) {
        return skip_trailers();
      }
      TRY_OK(read_exactly(length));
      TRY(const std::string_view rest, read_line());
      if (!rest.empty()) {
        return malformed("a chunk that is longer than its size");
      }
    }
  }

 private:
  [[nodiscard]] Millis deadline() const {
    const Millis earned = received_ * kSecond / kSlowestBytesPerSecond;
    const Millis now = steady_ms();
    return (limits_.may_trickle ? now : std::min(started_ + earned, now)) + limits_.read_timeout;
  }

  Result<std::string_view> read_line() {
    TRY(std::string_view line, connection_.read_through(kLineEnd, kMaxLineBytes, deadline()));
    line.remove_suffix(kLineEnd.size());
    if (line.find_first_of(kLineEnd) != std::string_view::npos) {
      return malformed("a bare line break among its chunks");
    }
    return line;
  }

  Result<std::int64_t> read_chunk_length() {
    TRY(const std::string_view line, read_line());
    const std::string_view digits = line.substr(0, line.find(';'));
    std::int64_t length = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), length, 16);
    if (error != std::errc() || end != digits.end() || digits.starts_with('-')) {
      return malformed("a malformed chunk size");
    }
    return length;
  }

  Status skip_trailers() {
    for (int count = 0; count <= kMaxTrailers; ++count) {
      TRY(const std::string_view line, read_line());
      if (line.empty()) {
        return {};
      }
    }
    return malformed("too many trailers");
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

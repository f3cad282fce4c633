#include "gateway/http/socket_exchange.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/request_notes.h"
#include "common/text.h"
#include "common/waiting.h"
#include "gateway/http/errors.h"
#include "gateway/http/forwarding.h"
#include "gateway/http/gzip.h"
#include "gateway/http/wire.h"

namespace sandgate::http {
namespace {

constexpr Millis kPeerCheckInterval = 20;
// A body is held as text, as parsed JSON, as neutral messages and as the provider's request.
constexpr std::int64_t kCopiesOfBody = 4;
constexpr std::int64_t kRoomBehindBody = 64;  // The JSON parser pads it.
constexpr std::string_view kServerStopping = "server_stopping";
constexpr int kNoContent = 204;
constexpr int kNotModified = 304;

std::string decode_query_text(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decode(spaced).value_or(spaced);
}

}  // namespace

SocketExchange::SocketExchange(Connection& connection, RequestHead head, const Settings& settings,
                               MemoryBudget& budget)
    : connection_(connection),
      head_(std::move(head)),
      settings_(settings),
      budget_(budget),
      request_id_(new_id("req")),
      keep_alive_(!head_.is_http_1_0 && !equals_ignoring_case(head_.header("Connection"), "close")),
      next_peer_check_(steady_ms() + kPeerCheckInterval),
      reply_headers_{{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}} {}

Status SocketExchange::check_framing() {
  TRY(framing_, framing_of(head_));
  has_unread_input_ = framing_.has_body();
  return {};
}

Status SocketExchange::read_tags_header() {
  constexpr std::string_view kHeader = "X-Sandgate-Tags";
  TRY(own_tags_, Tags::parse(joined_header(kHeader), kHeader));
  for (const auto& [name, value] : own_tags_.all()) {
    TRY_OK(caller_.tags.set(name, value, kHeader));
  }
  return {};
}

void SocketExchange::offer_tag(std::string_view name, std::string_view value) {
  if (!value.empty() && !own_tags_.all().contains(to_lower(trim(name)))) {
    // The vendors take metadata that would be no tag, so it must not fail the request.
    std::ignore = caller_.tags.set(name, value, "metadata");
  }
}

std::string SocketExchange::joined_header(std::string_view wanted) const {
  std::string all;
  for (const auto& [name, value] : head_.headers) {
    if (equals_ignoring_case(name, wanted)) {
      all.append(",").append(value);
    }
  }
  return all;
}

Status SocketExchange::limit_body(std::int64_t max_bytes, bool takes_gzip) {
  if (framing_.is_encoded() && !(takes_gzip && framing_.is_gzipped())) {
    return fail(Code::kInvalid, "The request has a Content-Encoding; send the body uncompressed",
                "malformed_request");
  }
  max_body_bytes_ = max_bytes;
  return framing_.length > max_bytes ? body_too_large(max_bytes) : Status();
}

bool SocketExchange::has_small_body() const {
  return !framing_.is_chunked && !framing_.is_encoded() && framing_.length <= kMostBytesOnLoop;
}

const std::string& SocketExchange::parameter(std::string_view name) const {
  static const std::string kAbsent;
  const auto found = std::ranges::find(parameters_, name, &Parameters::value_type::first);
  return found == parameters_.end() ? kAbsent : found->second;
}

std::string SocketExchange::query(std::string_view name) const {
  const std::vector<std::string> values = query_values(name);
  return values.empty() ? std::string() : values.front();
}

std::vector<std::string> SocketExchange::query_values(std::string_view name) const {
  std::vector<std::string> values;
  for (const std::string_view pair : split(head_.query, '&')) {
    const std::size_t equals = pair.find('=');
    if (equals != std::string_view::npos && decode_query_text(pair.substr(0, equals)) == name) {
      values.push_back(decode_query_text(pair.substr(equals + 1)));
    }
  }
  return values;
}

std::vector<std::string> SocketExchange::query_names() const {
  std::vector<std::string> names;
  for (const std::string_view pair : split(head_.query, '&')) {
    if (!pair.empty()) {
      names.push_back(decode_query_text(pair.substr(0, pair.find('='))));
    }
  }
  return names;
}

std::string_view SocketExchange::header(std::string_view name) const { return head_.header(name); }

std::vector<std::string> SocketExchange::header_names() const {
  std::vector<std::string> names(head_.headers.size());
  std::ranges::transform(head_.headers, names.begin(), &RequestHead::Header::name);
  return names;
}

std::string SocketExchange::client_address() const {
  return client_behind(connection_.peer_address(), joined_header("X-Forwarded-For"),
                       settings_.trusted_proxies);
}

bool SocketExchange::is_secure() const {
  return connection_.has_tls() ||
         (header("X-Forwarded-Proto") == "https" &&
          is_in_any(connection_.peer_address(), settings_.trusted_proxies));
}

Status SocketExchange::stream_body(const std::function<Status(std::string_view)>& receive) {
  if (!has_unread_input_) {
    return {};
  }
  if (equals_ignoring_case(header("Expect"), "100-continue")) {
    connection_.write({"HTTP/1.1 100 Continue\r\n\r\n"});
  }
  const BodyLimits limits{.max_bytes = max_body_bytes_, .read_timeout = settings_.read_timeout};
  const auto read = [&](const BodySink& sink) {
    return read_framed_body(connection_, framing_, limits, sink);
  };
  TRY_OK(framing_.is_gzipped() ? gunzip(read, max_body_bytes_, receive) : read(receive));
  has_unread_input_ = false;
  connection_.shrink();
  return {};
}

Result<std::string> SocketExchange::read_body() {
  std::string body;
  body.reserve(std::min(framing_.length, kMostBytesOnLoop) + kRoomBehindBody);
  // Counted as it arrives: a stated length alone must not take the budget from others.
  TRY_OK(stream_body([&](std::string_view piece) -> Status {
    TRY_OK(memory().grow(std::ssize(piece) * kCopiesOfBody));
    body += piece;
    return {};
  }));
  return body;
}

void SocketExchange::set_header(std::string_view name, std::string_view value) {
  std::string clean(value);
  std::ranges::replace_if(
      clean, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
  std::erase_if(reply_headers_, [name](const RequestHead::Header& header) {
    return equals_ignoring_case(header.name, name);
  });
  reply_headers_.push_back({std::string(name), std::move(clean)});
}

std::string SocketExchange::reply_head(int status, std::string_view content_type,
                                       std::optional<std::int64_t> length) {
  CHECK_INVARIANT(!has_replied());
  status_ = status;
  keep_alive_ =
      keep_alive_ && !has_unread_input_ && !connection_.is_cancelled() && !connection_.is_closing();
  is_chunked_ = !length && !head_.is_http_1_0;
  if (!content_type.empty()) {
    set_header("Content-Type", content_type);
  }

  std::vector<RequestHead::Header> headers = std::move(reply_headers_);
  // OpenAI's SDKs read the first name, and Anthropic's the second.
  headers.push_back({"X-Request-Id", request_id_});
  headers.push_back({"Request-Id", request_id_});
  if (is_chunked_) {
    headers.push_back({"Transfer-Encoding", "chunked"});
  } else if (length && status != kNoContent && status != kNotModified) {
    headers.push_back({"Content-Length", std::to_string(*length)});
  }
  if (!keep_alive_) {
    headers.push_back({"Connection", "close"});
  }
  return format_reply_head(status, headers);
}

void SocketExchange::send(int status, std::string_view content_type, std::string_view body) {
  const bool has_body = wants_body() && status != kNoContent && status != kNotModified;
  connection_.write({reply_head(status, content_type, std::ssize(body)), has_body ? body : ""});
}

void SocketExchange::begin_stream(std::string_view content_type,
                                  std::optional<std::int64_t> length) {
  promised_bytes_ = wants_body() ? length.value_or(0) : 0;
  connection_.write({reply_head(200, content_type, length)});
}

bool SocketExchange::write(std::string_view bytes) {
  CHECK_INVARIANT(has_replied());
  if (bytes.empty() || !wants_body()) {
    return true;
  }
  if (is_chunked_) {
    return write_chunk(connection_, bytes);
  }
  promised_bytes_ -= std::ssize(bytes);
  return connection_.write({bytes});
}

bool SocketExchange::client_left() {
  if (connection_.is_cancelled()) {
    return true;
  }
  if (steady_ms() < next_peer_check_) {
    return false;
  }
  const bool has_left = connection_.peer_left();
  next_peer_check_ = has_left ? 0 : steady_ms() + kPeerCheckInterval;
  return has_left;
}

Error SocketExchange::explain(Error error) const {
  if (error.code == Code::kCancelled && connection_.is_cancelled()) {
    error = {.code = Code::kUnavailable,
             .message =
                 "The server is shutting down and ended this request before it was done. The "
                 "work up to that point was charged",
             .reason = std::string(kServerStopping)};
  }
  if (RequestNotes* notes = RequestNotes::current()) {
    notes->failure = error;
  }
  return error;
}

MemoryShare& SocketExchange::memory() {
  if (!memory_) {
    memory_.emplace(budget_, caller_.account_id);
  }
  return *memory_;
}

void SocketExchange::send_error(const Error& error) {
  // The vendors' SDKs repeat a 503 unless told not to, and would run and pay for the work again.
  if (error.reason == kServerStopping) {
    set_header("X-Should-Retry", "false");
  }
  const bool is_busy = error.code == Code::kRateLimited || error.code == Code::kUnavailable;
  if (const Millis delay = error.retry_after_ms; delay > 0 || is_busy) {
    set_header("Retry-After", std::to_string(std::max<Millis>(1, (delay + kSecond - 1) / kSecond)));
  }
  if (error.code == Code::kUnauthenticated) {
    set_header("WWW-Authenticate", "Bearer");
  }
  const bool is_anthropic =
      head_.path.starts_with("/v1/messages") || !header("anthropic-version").empty();
  send_json(is_anthropic ? anthropic_error(error) : openai_error(error), http_status(error.code));
}

void SocketExchange::conclude(const Status& outcome) {
  connection_.set_write_timeout(settings_.write_timeout);
  if (!has_replied()) {
    outcome ? send(kNoContent, "", "") : send_error(outcome.error());
  } else if (!outcome || promised_bytes_ != 0) {
    keep_alive_ = has_unread_input_ = false;
  } else if (is_chunked_ && wants_body()) {
    write_chunk(connection_, "");
  }
}

bool SocketExchange::finish() {
  connection_.flush();
  if (has_unread_input_) {
    connection_.linger();
  }
  return keep_alive_;
}

}  // namespace sandgate::http

#include "gateway/execution/egress/masked_reply.h"

#include "common/text.h"
#include "gateway/http/gzip.h"
#include "gateway/http/wire.h"

namespace sandgate::egress {
namespace {

constexpr int kMaxInterimReplies = 8;
// More than any value takes once it is packed.
constexpr std::size_t kHeldPackedBytes = 256 * kKiB;

std::string_view code_of(const MessageHead& reply) {
  const std::vector<std::string_view> words = split(reply.first_line, ' ');
  return words.size() > 1 ? words[1] : "";
}

// Hosts also write a character set into that header, which clients pass over.
bool is_opaque(const http::Framing& framing) {
  const std::string& name = framing.encoding;
  return !framing.is_gzipped() &&
         (name.contains("br") || name.contains("zstd") || name.contains("deflate") ||
          name.contains("gzip") || name.contains("compress"));
}

}  // namespace

Result<MessageHead> read_head(http::Connection& connection) {
  TRY(const std::string_view text,
      connection.read_through(kEndOfHead, kMaxHeadBytes, steady_ms() + kIdleTimeout));
  return parse_message_head(text);
}

Result<http::Framing> take_framing(MessageHead& head) {
  TRY(http::Framing framing, http::framing_of(head.fields));
  head.remove("Content-Length");
  head.remove("Transfer-Encoding");
  return framing;
}

Status status_of(bool was_written) {
  return was_written ? Status() : fail(Code::kUpstream, "the connection was closed");
}

Status write_body(http::Connection& connection, std::string_view bytes, bool is_chunked) {
  return status_of(bytes.empty() ||
                   (is_chunked ? http::write_chunk(connection, bytes) : connection.write({bytes})));
}

Status MaskedReply::pass_on(bool wants_body, bool client_stays) {
  client_stays_ = client_stays;
  TRY_OK(read_final_head());
  server_stays_ = head_.first_line.starts_with("HTTP/1.1") &&
                  !equals_ignoring_case(head_.fields.header("Connection"), "close");
  head_.remove("Connection");
  const bool states_length = !head_.fields.header("Content-Length").empty();
  TRY(framing_, take_framing(head_));
  length_ = states_length ? std::optional(framing_.length) : std::nullopt;
  if (!wants_body || code_of(head_) == "204" || code_of(head_) == "304") {
    return begin(length_);
  }
  server_stays_ = server_stays_ && (states_length || framing_.is_chunked);
  // Some hosts compress, whatever was asked for.
  if (is_opaque(framing_)) {
    return fail(Code::kForbidden,
                "a host sent a reply in an encoding in which secrets cannot be masked");
  }
  return framing_.is_gzipped()
             ? pass_gzipped()
             : pass_masked([this](const http::BodySink& sink) { return read_body(sink); }, length_);
}

Status MaskedReply::read_final_head() {
  for (int count = 0; count < kMaxInterimReplies; ++count) {
    Result<MessageHead> head = read_head(server_);
    if (!head || !head->first_line.starts_with("HTTP/1.")) {
      break;
    }
    if (!code_of(*head).starts_with('1')) {
      head_ = std::move(*head);
      return {};
    }
  }
  return fail(Code::kUpstream, "the host sent no HTTP reply");
}

Status MaskedReply::begin(std::optional<std::int64_t> length) {
  constexpr std::string_view kVersion = "HTTP/1.1";
  has_begun_ = true;
  MessageHead masked{.first_line =
                         patterns_.mask(head_.first_line).replace(0, kVersion.size(), kVersion)};
  for (const auto& [name, value] : head_.fields.headers) {
    masked.add(patterns_.mask(name), patterns_.mask(value));
  }
  if (length) {
    masked.add("Content-Length", std::to_string(*length));
  } else if (is_chunked_) {
    masked.add("Transfer-Encoding", "chunked");
  }
  if (!client_stays_) {
    masked.add("Connection", "close");
  }
  return status_of(client_.write({masked.text()}));
}

Status MaskedReply::end() { return status_of(!is_chunked_ || http::write_chunk(client_, "")); }

Status MaskedReply::read_body(const http::BodySink& sink) {
  if (length_ || framing_.is_chunked) {
    return read_framed_body(server_, framing_, kAnyBody, sink);
  }
  while (true) {
    const Result<std::string_view> piece =
        server_.read_some(kHeldPackedBytes, steady_ms() + kIdleTimeout);
    if (!piece) {
      return piece.error().code == Code::kCancelled ? Status() : Failure(piece.error());
    }
    TRY_OK(sink(*piece));
  }
}

Status MaskedReply::pass_masked(const std::function<Status(const http::BodySink&)>& source,
                                std::optional<std::int64_t> length) {
  is_chunked_ = !length && client_stays_;
  TRY_OK(begin(length));
  execution::Masker masker(patterns_);
  TRY_OK(source([&](std::string_view piece) {
    return write_body(client_, masker.feed(piece), is_chunked_);
  }));
  TRY_OK(write_body(client_, masker.finish(false), is_chunked_));
  return end();
}

// It passes as it is, a little behind its search, so that an archive keeps its checksum. One that
// has an echo is unpacked and masked, if none of it has been sent.
Status MaskedReply::pass_gzipped() {
  is_chunked_ = !length_ && client_stays_;
  execution::Masker search(patterns_);
  std::string held;
  const auto release = [&](std::size_t count) -> Status {
    if (search.has_masked()) {
      return fail(Code::kForbidden,
                  "a host's compressed reply has a secret in it, and was cut off");
    }
    TRY_OK(has_begun_ ? Status() : begin(length_));
    TRY_OK(write_body(client_, std::string_view(held).substr(0, count), is_chunked_));
    held.erase(0, count);
    return {};
  };
  const auto packed = [&](const http::BodySink& unpack) {
    return read_body([&](std::string_view piece) -> Status {
      held += piece;
      TRY_OK(unpack(piece));
      return held.size() > 2 * kHeldPackedBytes ? release(held.size() - kHeldPackedBytes)
                                                : Status();
    });
  };
  TRY_OK(http::gunzip(packed, INT64_MAX, [&search](std::string_view plain) {
    search.feed(plain);
    return Status();
  }));
  if (search.has_masked() && !has_begun_) {
    head_.remove("Content-Encoding");
    const auto all_held = [&held](const http::BodySink& sink) { return sink(held); };
    return pass_masked(
        [&](const http::BodySink& sink) { return http::gunzip(all_held, INT64_MAX, sink); },
        std::nullopt);
  }
  TRY_OK(release(held.size()));
  return end();
}

}  // namespace sandgate::egress

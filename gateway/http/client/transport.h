// HTTP calls over libcurl, or over nghttp2 when many are open. The event loops own every
// connection, so a call needs no thread of its own, and a connection outlives the call that opened
// it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/clock.h"
#include "common/result.h"

namespace sandgate::http {

struct Endpoint {
  // Takes http and https, without credentials, query or fragment. The error never quotes the URL.
  static Result<Endpoint> parse(std::string_view base_url);

  std::string base_url;      // With no slash at the end.
  bool is_loopback = false;  // Never reached through a proxy.
  std::string ca_file;       // Empty for the system's certificates.
};

// It borrows all that it names, for as long as the transfer lives.
struct HttpCall {
  const Endpoint& endpoint;
  std::string_view path;
  const std::vector<std::string>& headers;
  const std::string& key_header;  // May be empty.
  std::string_view body;          // Empty for a GET.
  std::string_view content_type;
  Millis connect_timeout = 0;
};

// What is known of a transfer so far.
struct Progress {
  enum class End : std::uint8_t {
    kNotYet,
    kComplete,
    kUnreachable,
    kConnectTimeout,
    kUntrusted,  // The certificate did not verify.
    kBroken,
  };

  bool was_sent = false;
  int status = 0;  // 0 until the head has come.
  Millis retry_after = 0;
  bool forbids_retry = false;
  End end = End::kNotYet;
  const char* cause = "";  // The library's fixed words for a bad end.
};

class TransferState;
class TransferLoop;

// One call under way. Dropping it before its end closes its connection or stream.
class Transfer {
 public:
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  // Waits at most `patience` for news, and replaces `bytes` with the body's new bytes. A caller
  // that falls behind slows the provider down; nothing piles up.
  Progress wait(Millis patience, std::string& bytes);
  // The reply's headers, with names in lower case. For use once, when the status has come.
  std::vector<std::pair<std::string, std::string>> take_headers();

 private:
  friend class Transport;
  Transfer(TransferLoop& loop, std::shared_ptr<TransferState> state);

  TransferLoop* loop_;
  std::shared_ptr<TransferState> state_;
};

// Thread-safe, and must outlive its transfers. TLS is verified and redirects are not followed.
class Transport {
 public:
  // While about `http2_above_calls` are under way, further ones share HTTP/2 connections.
  static Result<std::unique_ptr<Transport>> start(std::int64_t http2_above_calls = INT64_MAX);
  ~Transport();

  Transfer begin(const HttpCall& call);
  [[nodiscard]] std::int64_t transfers_under_way() const;

 private:
  struct Loops;
  explicit Transport(std::unique_ptr<Loops> loops);
  std::unique_ptr<Loops> loops_;
};

}  // namespace sandgate::http

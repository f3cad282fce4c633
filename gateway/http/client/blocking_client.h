// HTTP calls that wait for their whole reply: storage, webhooks and downloads. Replies that are
// read while they arrive, as those of providers are, go through transport.h.
//
//   BlockingClient client;
//   TRY(const WholeReply reply, client.send({.url = url, .timeout = kMinute}));
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "common/result.h"

namespace sandgate::http {

// What AWS Signature Version 4 needs.
struct AwsSigning {
  std::string service;
  std::string region;
  std::string access_key;
  std::string secret_key;
};

struct BlockingCall {
  static constexpr std::size_t kDiscardReply = 0;

  const char* method = "GET";
  std::string url;
  std::vector<std::string> headers;      // Each is "Name: value".
  std::optional<std::string_view> body;  // Borrowed.
  std::string range;                     // Such as "0-99". Empty asks for all bytes.
  std::optional<AwsSigning> signing;

  Millis timeout = kMinute;    // For the whole call.
  Millis connect_timeout = 0;  // With 0, libcurl's five minutes apply.
  Millis stall_timeout = 0;    // How long no byte may move, in whole seconds. 0 sets no limit.
  // The call ends within a second of this flag being set.
  const std::atomic<bool>* is_cancelled = nullptr;
  std::function<bool()> should_stop;  // Likewise. It is asked on the calling thread.

  std::size_t max_reply_bytes = kDiscardReply;  // Counted after decompression.
  bool accepts_compression = false;
  int max_redirects = 0;  // A redirect is followed only to an https URL.
  bool avoids_proxy = false;
  // "host:port:address,address". The host is then not looked up, so it cannot change after a check.
  std::string known_addresses;
  const char* wanted_header = "ETag";
  // Detailed errors may name the host, so they are for the operator's eyes only.
  bool wants_detailed_errors = false;
};

struct WholeReply {
  int status = 0;
  std::string body;
  std::string header;  // The wanted one.
};

class IdleHandles;

// Thread-safe. It keeps connections for later calls, verifies TLS and uses the environment's proxy.
class BlockingClient {
 public:
  BlockingClient();
  ~BlockingClient();

  // A reply of any status is a success. A body above the limit is kTooLarge, and a call that got no
  // whole reply is kUpstream. Nothing is retried.
  Result<WholeReply> send(const BlockingCall& call);

 private:
  std::unique_ptr<IdleHandles> handles_;  // Each holds its open connections.
};

}  // namespace sandgate::http

// What happens to one request, noted by each part that works on it, for the request log. As with a
// log line, no part is handed these: they belong to the thread or fiber. Never note a prompt.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/caller.h"
#include "common/clock.h"
#include "common/pricing.h"

namespace sandgate {

struct RequestNotes {
  static constexpr std::size_t kMostSteps =
      64;  // Of each kind. Later ones still count in the sums.

  // Times are in steady_us().
  struct Attempt {
    std::string model;
    std::string provider_key_id;
    std::int64_t began_us = 0;
    std::int64_t ended_us = 0;
    int status = 0;  // The provider's, or 0 if it sent none.
    std::string error_code;
    std::string error;  // With the provider's words, which can tell of the operator's account.
    std::string public_error;
    std::optional<TokenUsage> usage;  // Set if it was charged.
  };

  struct Execution {
    std::string language;
    std::string status;
    std::int64_t began_us = 0;
    std::int64_t ended_us = 0;
    NanoCredits cost = 0;
  };

  // Null outside a request.
  static RequestNotes* current();

  void add(Attempt attempt);
  void add(Execution execution);
  void add_charge(const std::string& charged_model, const TokenUsage& used, NanoCredits paid);

  std::string id;
  UnixMillis began_at = system_clock().now();
  std::int64_t began_us = steady_us();
  std::int64_t first_token_us = 0;
  std::int64_t ended_us = 0;
  std::string route;  // "POST /v1/chat/completions"
  std::string traceparent;
  Caller caller;
  int status = 0;
  std::optional<Error> failure;  // Also one that came after the reply had begun.

  std::string requested_model;
  std::string model;
  std::string route_reason;
  std::vector<Attempt> attempts;
  std::vector<Execution> executions;
  TokenUsage usage;
  NanoCredits cost = 0;
};

// While it lives, `notes` are the current ones, and log lines carry their id. They may be null.
class RequestScope {
 public:
  explicit RequestScope(RequestNotes* notes);
  RequestScope(const RequestScope&) = delete;
  RequestScope& operator=(const RequestScope&) = delete;
  ~RequestScope();

 private:
  RequestNotes* outer_;
};

// Takes the notes of requests that have ended. It must not block.
class RequestSink {
 public:
  virtual void add(RequestNotes notes) = 0;

 protected:
  ~RequestSink() = default;
};

}  // namespace sandgate

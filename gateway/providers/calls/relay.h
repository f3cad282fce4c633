// A call whose reply is not translated: its bytes go to a listener as they come.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gateway/providers/adapter.h"

namespace sandgate::upstream {

struct ReplyHead {
  // Takes a name in lower case. Empty when absent.
  [[nodiscard]] std::string_view header(std::string_view name) const {
    for (const auto& [each, value] : headers) {
      if (each == name) {
        return value;
      }
    }
    return {};
  }

  int status = 0;
  std::vector<std::pair<std::string, std::string>> headers;  // The names are in lower case.
  std::vector<std::string> dropped;  // What a cloud left out of the request.
};

// A reply that is not a 2xx, as it came. One that quotes the gateway's key is never given out.
struct Refusal {
  ReplyHead head;
  std::string body;
  // A cloud's errors have shapes of its own, and name the operator's account.
  bool may_be_shown = true;
};

struct RelayCall {
  const providers::WireRequest& request;
  std::string_view affinity;          // Calls whose texts begin alike keep to one key.
  bool is_stream = false;             // Chooses the deadlines.
  std::int64_t most_reply_bytes = 0;  // Raises upstream.max_reply_mb for this call.
};

// Called on the thread that made the call.
class RelayListener {
 public:
  virtual ~RelayListener() = default;
  // For each attempt that gets a 2xx, before its bytes. What an earlier attempt gave is void.
  virtual void on_head(const ReplyHead& head) = 0;
  // True if the bytes held some of the answer, and not only keep-alives. A fault ends the attempt.
  virtual providers::Decoded<bool> on_bytes(std::string_view bytes) = 0;
  // The body is complete. Fails if the answer in it was cut off.
  virtual providers::Decoded<void> on_end() = 0;
  // Once some of the answer has gone on, no other attempt or model can take its place.
  [[nodiscard]] virtual bool has_begun() const = 0;
  // As in CallListener.
  virtual bool should_stop() = 0;
  virtual bool wants_another_attempt() = 0;
};

}  // namespace sandgate::upstream

// A paid call that is no chat, such as for an image: its reply is relayed rather than translated.
// It is admitted, held for, failed over and settled by the same rules as a chat.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/caller.h"
#include "credits/tariff.h"
#include "gateway/pipeline/events.h"
#include "gateway/providers/calls/relay.h"
#include "router/model.h"

namespace sandgate::pipeline {

struct Context;

struct RelayOrder {
  router::ModelKind kind = router::ModelKind::kChat;
  std::string model;
  std::vector<std::string> fallbacks;
  std::optional<NanoCredits> max_cost;
  std::int64_t estimated_tokens = 0;  // For the key's rate limit.
  std::string request_id;
  bool is_free = false;  // The provider does not bill it, so the ledger does not hear of it.
};

struct PreparedCall {
  providers::WireRequest wire;
  credits::CallBounds bounds;
  std::string advice;  // A sentence for a caller who cannot cover the bounds. May be empty.
  std::int64_t most_reply_bytes = 0;  // Where that may be above upstream.max_reply_mb.
};

struct Consumption {
  TokenUsage usage;
  bool is_estimate = false;
};

// One request, and the reading of its reply. Called on the thread that made the call.
class RelayedWork {
 public:
  virtual ~RelayedWork() = default;
  // For each model that is tried. After an error, the next one is.
  virtual Result<PreparedCall> prepare(const router::Model& model) = 0;
  // These four are as in upstream::RelayListener.
  virtual void on_head(const upstream::ReplyHead& head) = 0;
  virtual providers::Decoded<bool> on_bytes(std::string_view bytes) = 0;
  virtual providers::Decoded<void> on_end() = 0;
  [[nodiscard]] virtual bool has_begun() const = 0;
  // Asked several times a second.
  virtual bool client_left() = 0;
  // The provider's count, or else an estimate. If the provider broke off, that is of the input and
  // of only the output that arrived.
  [[nodiscard]] virtual Consumption consumption(bool provider_broke_off) const = 0;
};

// A failed call may have cost something too.
struct RelayOutcome {
  Status status;
  RouteInfo route;
  Consumption consumption;
  NanoCredits cost = 0;
  std::optional<upstream::Refusal> refusal;
};

// A call runs on when its client leaves, because the provider does the whole work anyway and only
// its reply tells what that cost. It is then charged, and ends with kCancelled.
RelayOutcome relay_and_settle(const Context& context, const Caller& caller, const RelayOrder& order,
                              RelayedWork& work);

}  // namespace sandgate::pipeline

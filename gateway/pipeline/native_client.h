// A client whose request is still in its own dialect. For each model that is tried, the run either
// forwards that request or has it translated.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "gateway/providers/calls/relay.h"
#include "gateway/providers/forwarding/forwarded_reply.h"

namespace sandgate::pipeline {

// Called on the thread of the run.
class NativeClient {
 public:
  virtual ~NativeClient() = default;

  [[nodiscard]] virtual const forwarding::NativeRequest& request() const = 0;
  // At most once. It fails for a request that only its own dialect can carry.
  virtual Result<chat::Request> translate() = 0;
  // Just before the run's Started event, if the answer is forwarded.
  virtual void on_head(const upstream::ReplyHead& head) = 0;
  // Whole events of the provider's stream, all that came in one read.
  virtual void relay(std::string_view events) = 0;

  // The run leaves these for the end of the reply. They are set if its last call was forwarded.
  router::ModelPtr model;
  std::unique_ptr<forwarding::ForwardedReply> forwarded;
  std::optional<upstream::Refusal> refusal;  // The provider's own words for the run's error.
};

}  // namespace sandgate::pipeline

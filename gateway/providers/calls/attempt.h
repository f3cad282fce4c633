// One HTTP exchange with a provider, under deadlines.
#pragma once

#include <optional>
#include <string>

#include "gateway/providers/calls/provider.h"
#include "gateway/providers/calls/relay.h"

namespace sandgate::upstream {

// Takes the body of a 2xx reply.
class Receiver {
 public:
  virtual ~Receiver() = default;
  virtual void open(const ReplyHead& /*head*/) {}
  // True if the bytes held some of the answer, and not only keep-alives.
  virtual providers::Decoded<bool> receive(std::string_view bytes) = 0;
  virtual providers::Decoded<void> finish() = 0;
  virtual bool should_stop() = 0;
};

// Collects a body that is not a stream.
class BodyReceiver : public Receiver {
 public:
  providers::Decoded<bool> receive(std::string_view bytes) override {
    body += bytes;
    return false;
  }
  providers::Decoded<void> finish() override { return {}; }
  bool should_stop() override { return false; }

  std::string body;
};

struct AttemptPlan {
  const Provider& provider;
  const Credential& credential;
  const providers::WireRequest& request;  // With an empty body, it is a GET.
  const Policy& policy;
  bool is_stream = false;
};

struct AttemptOutcome {
  std::optional<Setback> setback;
  bool was_accepted = false;  // It reached the provider, which did not refuse it.
  std::optional<Refusal> refusal;
};

// How often a call asks whether it should stop, unless very many are waiting.
constexpr Millis kStopCheckInterval = 250;

AttemptOutcome make_attempt(http::Transport& transport, const AttemptPlan& plan,
                            Receiver& receiver);

}  // namespace sandgate::upstream

// The attempts of one call: which key each gets, and when to give up.
#pragma once

#include <functional>

#include "gateway/providers/calls/attempt.h"
#include "gateway/providers/calls/upstream.h"

namespace sandgate::upstream {

// A receiver that can begin again with each attempt.
class Answer : public Receiver {
 public:
  // `on_output` is called at most once, when the provider has shown that it works.
  virtual void restart(std::function<void()> on_output) = 0;
  // Once some of it has gone on, no other attempt can take its place.
  [[nodiscard]] virtual bool has_begun() const = 0;
  virtual bool wants_another_attempt() = 0;
};

struct Call {
  Provider& provider;
  const router::Model& model;
  const std::string& account_id;
  const providers::WireRequest& request;
  std::size_t affinity = 0;
  bool is_stream = false;
};

CallReport make_attempts(http::Transport& transport, const Policy& policy, const Call& call,
                         Answer& answer);

Failure not_configured(std::string_view provider);
// For a call that never reached the provider.
CallReport refused(Error error);

}  // namespace sandgate::upstream

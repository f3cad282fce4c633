// Whether a call goes on once its client has left. One that is not streamed does, to get the
// provider's count, if its account has a place among the abandoned calls.
#pragma once

#include "gateway/pipeline/abandoned_calls.h"
#include "gateway/pipeline/paid_call.h"

namespace sandgate::pipeline {

class Departure {
 public:
  Departure(const Context& context, const PaidCall& call) : context_(context), call_(call) {}
  Departure(const Departure&) = delete;
  Departure& operator=(const Departure&) = delete;

  ~Departure() {
    if (has_place_) {
      context_.abandoned_calls.remove(call_.caller.account_id);
    }
  }

  bool should_stop(bool client_left) {
    if (!has_happened_ && client_left) {
      has_happened_ = true;
      has_place_ = !call_.request.stream && context_.abandoned_calls.add(call_.caller.account_id);
    }
    return has_happened_ && (!has_place_ || context_.must_stop());
  }

  [[nodiscard]] bool has_happened() const { return has_happened_; }

 private:
  const Context& context_;
  const PaidCall& call_;
  bool has_happened_ = false;
  bool has_place_ = false;
};

}  // namespace sandgate::pipeline

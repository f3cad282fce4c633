// Passes an answer on and counts it, in case the provider's own count never comes.
#pragma once

#include <utility>

#include "gateway/pipeline/departure.h"
#include "gateway/pipeline/format_guard.h"
#include "gateway/pipeline/paid_call.h"

namespace sandgate::pipeline {

class Meter : public upstream::CallListener {
 public:
  // `start` is what the client is told of the hold.
  Meter(const Context& context, const PaidCall& call, FormatGuard& guard, Started start)
      : call_(call), guard_(guard), start_(std::move(start)), departure_(context, call) {}

  Status on_encoded(const std::vector<std::string>& dropped_parameters) override;
  void on_first_output(const std::vector<std::string>& dropped_parameters) override;
  void on_delta(chat::Delta delta) override;
  bool should_stop() override;
  bool wants_another_attempt() override;

  [[nodiscard]] bool has_output() const { return has_output_; }
  [[nodiscard]] bool was_abandoned() const { return departure_.has_happened(); }
  // The prompt, and only the output that arrived.
  [[nodiscard]] TokenUsage estimate() const;

 private:
  struct Tally {
    void add(const std::string& piece);
    [[nodiscard]] std::int64_t tokens() const;

    std::int64_t bytes = 0;
    std::int64_t pieces = 0;
  };

  template <typename Content>
  void count(const Content& content);

  const PaidCall& call_;
  FormatGuard& guard_;
  Started start_;
  Departure departure_;
  bool has_output_ = false;
  Tally output_;
};

}  // namespace sandgate::pipeline

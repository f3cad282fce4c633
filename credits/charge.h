#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "credits/tariff.h"

namespace sandgate::credits {

// The reason of an error when the request's `max_cost` does not cover a call or an execution.
constexpr std::string_view kMaxCostTooLow = "max_cost_too_low";

enum class ChargeKind : std::uint8_t {
  kChat,
  kEmbedding,
  kExecution,
  kImage,
  kTranscription,
  kSpeech,
  kModeration
};

// What one provider call or one execution used.
struct Charge {
  ChargeKind kind = ChargeKind::kChat;
  std::string model;  // "openai/gpt-5"; for an execution, "sandbox/python" and the like.
  TokenUsage usage;
  Cost cost;                 // From the Tariff.
  bool is_estimate = false;  // The provider's own figures never came.
  std::string request_id;    // If empty, that of the hold.
  Millis duration = 0;
  // What the same tokens would have cost on the strongest model. If absent, the cost itself.
  std::optional<NanoCredits> baseline_cost;
};

}  // namespace sandgate::credits

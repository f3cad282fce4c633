// The pieces of one model answer, as an adapter decodes them, and their sum.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gateway/chat/message.h"

namespace sandgate::chat {

enum class FinishReason : std::uint8_t { kStop, kLength, kToolCalls, kContentFilter };

// Each of these three extends the last part if that is of its kind and has no state yet.
// Otherwise it begins a part, even when its text is empty.
struct TextDelta {
  std::string text;
  Json logprobs;  // OpenAI's list of token entries, where they were asked for.
};
struct ReasoningDelta {
  std::string text;
};
struct RefusalDelta {
  std::string text;
};

// `index` counts the answer's tool calls from 0, without gaps. `id` is never empty.
struct ToolCallStart {
  int index = 0;
  std::string id;
  std::string name;
};
struct ToolCallDelta {
  int index = 0;
  std::string arguments;
};

// For the last Text part, after the passage that it cites. Other parts may have come since.
struct CitationDelta {
  Citation citation;
  std::size_t part_bytes = 0;  // That part's length so far, to place the passage from its end.
};

// Names something in the provider's reply that the neutral form cannot hold.
struct DroppedDelta {
  std::string what;
};

// Gives the last part its state, whole.
struct StateDelta {
  ProviderState state;
};

// Once per choice, after all else of that choice.
struct Finish {
  FinishReason reason = FinishReason::kStop;
  std::string stop_sequence;  // The one that matched, where the provider says.
  // The provider broke off a long run of its own tools, and goes on if it is sent the answer so
  // far. The reason is then kLength.
  bool is_paused = false;
};

// A HostedCall or HostedResult is a whole part.
struct Delta {
  std::variant<TextDelta, ReasoningDelta, RefusalDelta, ToolCallStart, ToolCallDelta, StateDelta,
               Finish, CitationDelta, HostedCall, HostedResult, DroppedDelta>
      content;
  int choice = 0;

  template <typename Content>
  [[nodiscard]] const Content* as() const {
    return std::get_if<Content>(&content);
  }
};

// One choice of an answer, collected from its deltas.
struct Choice {
  Message message{.role = Role::kAssistant};
  Finish finish;
  Json logprobs;

  void add(const Delta& delta);
};

}  // namespace sandgate::chat

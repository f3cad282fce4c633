// One row of the model catalogue.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/pricing.h"

namespace sandgate::router {

enum class ModelKind : std::uint8_t {
  kChat,
  kEmbedding,
  kImage,
  kTranscription,
  kSpeech,
  kModeration
};
constexpr std::array<std::string_view, 6> kModelKindNames = {
    "chat", "embedding", "image", "transcription", "speech", "moderation"};
constexpr std::string_view name_of(ModelKind kind) {
  return kModelKindNames.at(static_cast<std::size_t>(kind));
}

struct Capabilities {
  bool tools = false;
  bool vision = false;
  bool pdf = false;
  bool reasoning = false;
  bool structured_output = false;  // The provider enforces a JSON schema.
  bool audio = false;              // As input.
  bool audio_output = false;
  // Tools that the provider runs.
  bool web_search = false;
  bool web_fetch = false;
  bool image_generation = false;
  bool tool_search = false;
  bool operator==(const Capabilities&) const = default;
};

// Where a model departs from the general rules of its provider. Only adapters read these.
// docs/models.md explains each under the same name.
struct Quirks {
  std::vector<std::string> efforts;  // The reasoning efforts that it takes, from low to high.
  std::int64_t min_thinking_budget = 0;
  std::int64_t max_thinking_budget = 0;  // 0 when it takes no budget in tokens.

  bool thinks_by_default = false;
  bool always_thinks = false;
  bool adaptive_thinking = false;
  bool binds_thinking = false;  // Its thinking is valid only after an unchanged history.
  bool no_sampling = false;     // Refuses temperature, top_p and top_k.
  bool no_stop = false;
  bool no_prefill = false;
  bool no_forced_tools = false;
  bool no_schema_with_tools = false;
  bool inline_system = false;          // Takes system messages in mid-conversation.
  bool checks_signatures = false;      // Refuses a tool call without a thought signature.
  bool tool_result_media = false;      // Takes images inside a tool's result.
  bool cache_marks = false;            // Takes cache_control on Chat Completions parts.
  bool responses_only = false;         // Not served on Chat Completions.
  bool responses_for_tools = false;    // Chat Completions refuses tools while it reasons.
  bool max_completion_tokens = false;  // A compatible server that wants this name for the cap.
  bool verbosity = false;              // Takes the parameter of that name.

  // Further quirks and limits, by the names that quirk_names.h allows.
  std::vector<std::string> named;
  std::vector<std::pair<std::string, std::int64_t>> limits;

  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> limit(std::string_view name) const;
  bool operator==(const Quirks&) const = default;
};

struct Model {
  std::string id;           // "provider/upstream_id"
  std::string provider;     // "openai", "openrouter", or the name of a configured server.
  std::string upstream_id;  // What the provider calls it.
  std::string
      family;  // "claude", "gpt", "gemini", "deepseek", "qwen"...; the same through OpenRouter.
  std::string released;  // "2026-07-09"; empty when it is not known.
  // For a model at a cloud, the provider that made it and whose dialect it speaks, such as
  // "anthropic". Empty otherwise.
  std::string maker;
  // The catalogue ids of the same model at other providers: the clouds, and then OpenRouter.
  std::vector<std::string> equivalents;
  ModelKind kind = ModelKind::kChat;
  std::int64_t context_tokens = 0;
  std::int64_t max_input_tokens = 0;   // Always set; at most the context.
  std::int64_t max_output_tokens = 0;  // 0 for a model that writes no tokens.
  std::int64_t dimensions = 0;         // Of an embedding, by default.
  PriceCard price;
  Capabilities capabilities;
  Quirks quirks;
  bool deprecated = false;  // Served when it is named, but never chosen.
  std::string retires;  // "2027-01-14", the day of the provider's shutdown; empty if none is known.
  bool retired = false;  // That day has come. Such a model is deprecated too, and is not listed.

  // The provider whose rules the model follows, wherever it is served.
  [[nodiscard]] const std::string& vendor() const { return maker.empty() ? provider : maker; }
};

// Shared, so that a request keeps its model when the catalogue is reloaded.
using ModelPtr = std::shared_ptr<const Model>;

}  // namespace sandgate::router

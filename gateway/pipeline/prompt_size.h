// How large a prompt is, without the provider's tokeniser.
#pragma once

#include "gateway/chat/request.h"
#include "router/model.h"

namespace sandgate::forwarding {
struct NativeRequest;
}

namespace sandgate::pipeline {

struct PromptSize {
  static PromptSize of(const chat::Request& request);
  static PromptSize of(const forwarding::NativeRequest& request);

  // A fair guess, for routing, rate limits and calls whose usage never came.
  [[nodiscard]] std::int64_t estimated_tokens() const;
  // What the provider is not expected to exceed, for the hold.
  [[nodiscard]] std::int64_t most_tokens(const router::Model& model) const;

  std::int64_t text_bytes = 0;
  std::int64_t opaque_bytes = 0;  // Signatures and encrypted reasoning.
  std::int64_t items = 0;         // Messages, parts and tools, which each bring some framing.
  std::int64_t images = 0;        // The client's own.
  std::int64_t charts = 0;        // From run_code; a model that cannot see goes without.
  std::int64_t documents = 0;
  std::int64_t pages = 0;                 // Of the documents that could be measured,
  std::int64_t page_text_bytes = 0;       // and the text on them.
  std::int64_t unmeasured_documents = 0;  // Given by URL, or not readable here.
  std::int64_t audio_bytes = 0;
  bool has_audio = false;
  bool has_preamble = false;  // Tools and schemas make the provider add instructions of its own.
  chat::CacheMark longest_cache = chat::CacheMark::kNone;
};

std::int64_t estimate_tokens(std::int64_t text_bytes);

// Claude caches only where it is told to; other models decide for themselves.
bool caches_on_request(const router::Model& model);
// How much of a call's prompt is probably in the model's cache afterwards.
std::int64_t warm_tokens_after(const router::Model& model, const TokenUsage& usage);

}  // namespace sandgate::pipeline

// Which providers speak which of the clients' dialects.
#pragma once

#include <cstdint>

#include "gateway/providers/forwarding/native_request.h"
#include "router/model.h"

namespace sandgate::providers {
class OpenAiFormatAdapter;
}

namespace sandgate::forwarding {

// A model at a cloud has its maker's.
enum class Speaker : std::uint8_t {
  kNone,
  kAnthropic,
  kOpenAi,
  kDeepSeek,
  kOpenRouter,
  kCompatible
};

// kNone if the model cannot be reached in this dialect.
Speaker speaker_for(Dialect dialect, const router::Model& model);
// For a model whose speaker is neither kNone nor kAnthropic.
const providers::OpenAiFormatAdapter& format_adapter_of(const router::Model& model);

}  // namespace sandgate::forwarding

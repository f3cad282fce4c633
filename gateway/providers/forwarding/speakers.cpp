#include "gateway/providers/forwarding/speakers.h"

#include "gateway/providers/openai_format/format_adapter.h"
#include "gateway/providers/vendors.h"

namespace sandgate::forwarding {

Speaker speaker_for(Dialect dialect, const router::Model& model) {
  const providers::Vendor& vendor = providers::vendor_of(model.vendor());
  if (dialect == Dialect::kMessages) {
    return vendor.name == "anthropic" ? Speaker::kAnthropic : Speaker::kNone;
  }
  const bool is_chat = dialect == Dialect::kChatCompletions;
  if (is_chat && model.quirks.responses_only) {
    return Speaker::kNone;
  }
  if (vendor.name == "openai") {
    return Speaker::kOpenAi;
  }
  if (!vendor.is_built_in()) {
    return is_chat || model.quirks.responses_only ? Speaker::kCompatible : Speaker::kNone;
  }
  if (is_chat && vendor.name == "deepseek") {
    return Speaker::kDeepSeek;
  }
  return is_chat && vendor.name == "openrouter" ? Speaker::kOpenRouter : Speaker::kNone;
}

const providers::OpenAiFormatAdapter& format_adapter_of(const router::Model& model) {
  return dynamic_cast<const providers::OpenAiFormatAdapter&>(
      providers::vendor_of(model.vendor()).adapter);
}

}  // namespace sandgate::forwarding

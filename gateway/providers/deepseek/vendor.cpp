// DeepSeek, which speaks Chat Completions and wants its reasoning back while it uses tools.
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/openai_format/format_adapter.h"
#include "gateway/providers/vendors.h"

namespace sandgate::providers {
namespace {

// The ProviderState::origin of its reasoning, whose text is all the state. It is stored, so it
// never changes.
constexpr std::string_view kDeepSeekOrigin = "deepseek";

constexpr std::string_view kRefusedParameters[] = {
    "top_k", "logit_bias", "seed", "parallel_tool_calls", "prompt_cache_key", "service_tier"};

class DeepSeekReasoningKeeper final : public ReasoningKeeper {
  void on_text(std::string_view /*field*/, AnswerWriter& answer) override {
    answer.keep_state_at_end({.origin = std::string(kDeepSeekOrigin), .data = Json::object()});
  }
};

class DeepSeekAdapter final : public OpenAiFormatAdapter {
  [[nodiscard]] ServerRules rules(const router::Model& /*model*/) const override {
    return {
        .refused_parameters = kRefusedParameters,
        .strict_schemas = StrictSchemas::kNone,
        .documents = Documents::kNone,
        .vectors = Vectors::kNone,
        .thinking_fixes_sampling = true,
        .takes_broken_arguments = true,
    };
  }

  void write_thinking(const ChatDraft& draft) const override {
    Thinking& thinking = draft.thinking;
    // DeepSeek refuses to force a tool call while the model thinks.
    if (thinking.is_on && forces_tool(draft.request)) {
      cancel_thinking(thinking, draft.parameters);
    }
    if (thinking.order == Thinking::Order::kNone) {
      return;
    }
    draft.body.set("thinking", Json::object({{"type", thinking.is_on ? "enabled" : "disabled"}}));
    if (!thinking.effort.empty() && !draft.model.quirks.efforts.empty()) {
      draft.body.set("reasoning_effort", thinking.effort);
    }
  }

  // With tools, every earlier answer must have the field, even if it is empty.
  void restore_reasoning(const ChatDraft& draft, const Turn& turn, Json& message) const override {
    if (draft.request.tools.empty() || !draft.model.capabilities.reasoning) {
      return;
    }
    std::string text;
    for (const chat::Part* part : turn.parts) {
      const auto* reasoning = part->as<chat::Reasoning>();
      const std::string& origin = part->state.origin;
      if (reasoning != nullptr && (origin.empty() || origin == kDeepSeekOrigin)) {
        text += reasoning->text;
      }
    }
    message.set("reasoning_content", std::move(text));
  }

  [[nodiscard]] std::unique_ptr<ReasoningKeeper> make_reasoning_keeper(
      const ReplySource& /*source*/) const override {
    return std::make_unique<DeepSeekReasoningKeeper>();
  }
};

}  // namespace

const Vendor& deepseek_vendor() {
  static const DeepSeekAdapter adapter;
  static const Vendor vendor{
      .name = "deepseek",
      .adapter = adapter,
      .base_url = "https://api.deepseek.com",
      .base_url_variable = "SANDGATE_DEEPSEEK_BASE_URL",
      .key_variable = "DEEPSEEK_API_KEY",
      .probe = {.path = "/models"},
  };
  return vendor;
}

}  // namespace sandgate::providers

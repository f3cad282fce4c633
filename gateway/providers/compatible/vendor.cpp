// Any server that speaks Chat Completions. The config file gives its name, address and keys.
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/openai_format/format_adapter.h"
#include "gateway/providers/vendors.h"

namespace sandgate::providers {
namespace {

// The ProviderState::origin of {provider, field}: which server wrote the reasoning, and in which
// field. It is stored, so it never changes.
constexpr std::string_view kCompatibleOrigin = "compatible";

constexpr std::string_view kRefusedParameters[] = {"prompt_cache_key"};

class ReasoningFieldKeeper final : public ReasoningKeeper {
 public:
  explicit ReasoningFieldKeeper(std::string provider) : provider_(std::move(provider)) {}

  void on_text(std::string_view field, AnswerWriter& answer) override {
    answer.keep_state_at_end({.origin = std::string(kCompatibleOrigin),
                              .data = Json::object({{"provider", provider_}, {"field", field}})});
  }

 private:
  std::string provider_;
};

class CompatibleAdapter final : public OpenAiFormatAdapter {
  [[nodiscard]] ServerRules rules(const router::Model& /*model*/) const override {
    return {
        .refused_parameters = kRefusedParameters,
        .strict_schemas = StrictSchemas::kAny,
        .gives_several_choices = true,
        .needs_one_system_message = true,
        .writes_think_tags = true,
        .has_unlisted_tokens = true,
    };
  }

  [[nodiscard]] bool uses_responses(const chat::Request& /*request*/,
                                    const router::Model& model) const override {
    return model.quirks.responses_only;
  }

  // Reasoning that led to tool calls goes back to the server that wrote it, in the same field.
  void restore_reasoning(const ChatDraft& draft, const Turn& turn, Json& message) const override {
    if (turn.calls.empty()) {
      return;
    }
    for (const chat::Part* part : turn.parts) {
      const auto* reasoning = part->as<chat::Reasoning>();
      const chat::ProviderState& state = part->state;
      if (reasoning != nullptr && state.origin == kCompatibleOrigin &&
          state.data["provider"] == Json(draft.model.provider)) {
        const std::string& field = state.data["field"].as_string();
        message.set(field, message[field].as_string() + reasoning->text);
      }
    }
  }

  [[nodiscard]] std::unique_ptr<ReasoningKeeper> make_reasoning_keeper(
      const ReplySource& source) const override {
    return std::make_unique<ReasoningFieldKeeper>(source.provider);
  }
};

}  // namespace

const Vendor& compatible_vendor() {
  static const CompatibleAdapter adapter;
  static const Vendor vendor{.adapter = adapter, .probe = {.path = "/models"}};
  return vendor;
}

}  // namespace sandgate::providers

// OpenAI, which is called through Chat Completions or through Responses.
#include <algorithm>

#include "gateway/providers/openai_format/format_adapter.h"
#include "gateway/providers/openai_format/responses.h"
#include "gateway/providers/vendors.h"

namespace sandgate::providers {
namespace {

constexpr std::string_view kRefusedParameters[] = {"top_k"};
bool is_linked_document(const chat::Media& media) {
  return media.kind == chat::Media::Kind::kDocument && media.base64.empty();
}

bool has_earlier_reasoning(const chat::Request& request, const router::Model& model) {
  const auto is_own = [&](const chat::Part& part) { return has_responses_state_of(model, part); };
  return std::ranges::any_of(request.messages, [&](const chat::Message& message) {
    return std::ranges::any_of(message.parts, is_own);
  });
}

class OpenAiAdapter final : public OpenAiFormatAdapter {
  [[nodiscard]] ServerRules rules(const router::Model& /*model*/) const override {
    return {
        .refused_parameters = kRefusedParameters,
        .vectors = Vectors::kPacked,
        .hosted_tools = {.web_search = true,
                         .fetches_by_search = true,
                         .image_generation = true,
                         .tool_search = true,
                         .allowed_domains = true,
                         .can_be_forced = true},
        .gives_several_choices = true,
        .needs_max_completion_tokens = true,
        .needs_plain_call_ids = true,
        .thinking_fixes_sampling = true,
        .takes_lists_of_text = true,
        .takes_null_content = true,
        .takes_broken_arguments = true,
    };
  }

  // Chat Completions is the default, because it takes more parameters.
  [[nodiscard]] bool uses_responses(const chat::Request& request,
                                    const router::Model& model) const override {
    Parameters unused(request);
    const Thinking thinking = plan_thinking(request, model, unused);
    const bool thinks = thinking.is_on;
    if (model.quirks.responses_only || has_media(request, is_linked_document) ||
        request.tools.size() > kMostOpenAiChatTools ||
        (request.hosted.any() && request.choices == 1) ||
        (thinks && model.quirks.responses_for_tools && !request.tools.empty())) {
      return true;
    }
    // Only Responses shows reasoning, carries on from earlier reasoning, and has the effort "max".
    const bool is_possible =
        request.choices == 1 && output_cap(request, model) >= kLeastResponsesCap;
    return thinks && is_possible &&
           (wants_summary(request, model) || has_earlier_reasoning(request, model) ||
            thinking.effort == "max");
  }

  void write_thinking(const ChatDraft& draft) const override {
    if (draft.thinking.effort == "max") {
      draft.thinking.effort = "xhigh";
    }
    OpenAiFormatAdapter::write_thinking(draft);
  }
};

}  // namespace

const Vendor& openai_vendor() {
  static const OpenAiAdapter adapter;
  static const Vendor vendor{
      .name = "openai",
      .adapter = adapter,
      .base_url = "https://api.openai.com/v1",
      .base_url_variable = "SANDGATE_OPENAI_BASE_URL",
      .key_variable = "OPENAI_API_KEY",
      .probe = {.path = "/models"},
  };
  return vendor;
}

}  // namespace sandgate::providers

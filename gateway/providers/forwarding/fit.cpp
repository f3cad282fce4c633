#include "gateway/providers/forwarding/fit.h"

#include <algorithm>

#include "common/text.h"
#include "gateway/providers/anthropic/messages.h"
#include "gateway/providers/encoding/media.h"
#include "gateway/providers/encoding/parameter_names.h"
#include "gateway/providers/forwarding/speakers.h"
#include "gateway/providers/openai_format/format_adapter.h"
#include "gateway/providers/openai_format/responses.h"

namespace sandgate::forwarding {
namespace {

using providers::StrictSchemas;
using FormatKind = chat::OutputFormat::Kind;

constexpr std::size_t kMostOpenAiStops = 4;
constexpr std::int64_t kLongestChatCallId = 40;
constexpr std::int64_t kLongestResponsesCallId = 64;

template <typename Test>
bool any_in(JsonView list, const Test& test) {
  for (const JsonView item : list) {
    if (test(item)) {
      return true;
    }
  }
  return false;
}

template <typename Test>
bool anywhere_in(JsonView value, const Test& test) {
  return test(value) || any_in(value, [&test](JsonView part) { return anywhere_in(part, test); });
}

bool is_plain_name(JsonView name, providers::ToolNameRules rules) {
  const std::string text = name.text();
  return providers::wire_tool_name(rules, text) == text;
}

bool is_open_object(JsonView schema) {
  return schema["type"].is("object") && !schema["additionalProperties"].is_false();
}

bool is_loose_for_openai(JsonView schema) {
  return is_open_object(schema) ||
         (schema["type"].is("object") && schema["required"].size() != schema["properties"].size());
}

bool is_loose_for_claude(JsonView schema) {
  const auto is_bound = [](JsonView rule) {
    const std::string_view key = rule.key();
    return rule.is_number() && (key != "minItems" || rule.integer() > 1) &&
           (key.starts_with("min") || key.starts_with("max") || key.starts_with("exclusive") ||
            key == "multipleOf");
  };
  const bool has_odd_format =
      schema["format"].is_string() &&
      !schema["format"].is_any({"date-time", "time", "date", "duration", "email", "hostname", "uri",
                                "ipv4", "ipv6", "uuid"});
  return is_open_object(schema) || has_odd_format || any_in(schema, is_bound);
}

bool has_odd_root(JsonView schema) {
  return !schema["type"].is("object") || schema.has("anyOf") || schema.has("oneOf") ||
         schema.has("allOf");
}

// Views into the body as it was written, since decoding would copy megabytes.
providers::MediaView view_of_image(JsonView block) {
  const auto unquoted = [](JsonView text) {
    return text.is_string() ? text.raw().substr(1, text.raw().size() - 2) : std::string_view();
  };
  if (block.has("source")) {
    return {.stated_type = unquoted(block["source"]["media_type"]),
            .base64 = unquoted(block["source"]["data"])};
  }
  constexpr std::string_view kScheme = "data:";
  constexpr std::string_view kEncoding = ";base64,";
  const JsonView link = block["image_url"];
  const std::string_view url = unquoted(link.is_object() ? link["url"] : link);
  const std::size_t end = url.starts_with(kScheme) ? url.find(kEncoding) : std::string_view::npos;
  if (end == std::string_view::npos) {
    return {};
  }
  return {.stated_type = url.substr(kScheme.size(), end - kScheme.size()),
          .base64 = url.substr(end + kEncoding.size())};
}

JsonView effort_of(const NativeRequest& request) {
  const JsonView root = request.root;
  if (request.dialect == Dialect::kMessages) {
    return root["output_config"]["effort"];
  }
  return root["reasoning"].has("effort") ? root["reasoning"]["effort"] : root["reasoning_effort"];
}

// Each of its questions is whether the model would refuse that part of the request.
class Misfits {
 public:
  Misfits(const NativeRequest& request, const router::Model& model, Speaker speaker)
      : request_(request),
        outline_(request.outline),
        root_(request.root),
        model_(model),
        quirks_(model.quirks),
        speaker_(speaker),
        thinks_(will_think(request, model)),
        forces_tool_(outline_.tool_choice.mode == chat::ToolChoice::Mode::kRequired) {}

  [[nodiscard]] bool any() const {
    const bool is_prefill = request_.turns().back()["role"].is("assistant");
    if (in_effort() || (forces_tool_ && quirks_.no_forced_tools) ||
        (is_prefill && (quirks_.no_prefill || outline_.format.kind != FormatKind::kText) &&
         !resumes_turn()) ||
        request_.prompt.other_files > 0 || in_images() || in_parameter_names()) {
      return true;
    }
    if (speaker_ == Speaker::kAnthropic) {
      return in_claudes_thinking() || in_claudes_schemas() || in_claudes_turns();
    }
    const providers::ServerRules rules = format_adapter_of(model_).rules(model_);
    const bool has_marks = request_.prompt.longest_cache != chat::CacheMark::kNone;
    if (in_functions(rules) || in_format(rules) || root_.has("cache_control") ||
        (has_marks && !quirks_.cache_marks)) {
      return true;
    }
    return request_.dialect == Dialect::kResponses
               ? in_responses()
               : in_chat_reasoning() || in_chat_options(rules) || in_chat_turns(rules);
  }

 private:
  // A turn that the provider paused, in the midst of its own tools, is sent back to go on.
  [[nodiscard]] bool resumes_turn() const {
    const JsonView last = request_.turns().back()["content"];
    return last.is_array() && !last.back()["type"].is("text");
  }

  [[nodiscard]] bool in_images() const {
    std::vector<providers::MediaView> images;
    for (const JsonView block : request_.prompt.images) {
      providers::MediaView& image = images.emplace_back(view_of_image(block));
      if (image.base64.contains(R"(\n)")) {
        return true;  // Wrapped in lines, as the base64 command writes it.
      }
      if (image.stated_type.contains('\\')) {
        image = {};  // Its slashes are escaped, so the provider has to judge it.
      }
    }
    return !providers::takes_as_written(images, model_);
  }

  [[nodiscard]] bool in_parameter_names() const {
    return model_.family == "claude" &&
           std::ranges::any_of(request_.client_tools, [](JsonView tool) {
             const JsonView schema =
                 tool.has("function") ? tool["function"]["parameters"] : tool["input_schema"];
             return any_in(schema["properties"], [](JsonView property) {
               return !providers::is_plain_parameter(property.key());
             });
           });
  }

  [[nodiscard]] bool in_effort() const {
    const JsonView effort = effort_of(request_);
    if (effort.is_null()) {
      return false;
    }
    if (effort.is("none")) {
      return quirks_.always_thinks || !model_.capabilities.reasoning ||
             speaker_ == Speaker::kDeepSeek;
    }
    if (quirks_.efforts.empty()) {
      return speaker_ != Speaker::kCompatible || !model_.capabilities.reasoning;
    }
    return std::ranges::count(quirks_.efforts, effort.text()) == 0 ||
           (effort.is("max") && speaker_ == Speaker::kOpenAi &&
            request_.dialect == Dialect::kChatCompletions);
  }

  [[nodiscard]] bool in_claudes_thinking() const {
    const JsonView type = root_["thinking"]["type"];
    if (type.is("disabled")) {
      return quirks_.always_thinks || quirks_.has("thinking_off_between_tools") ||
             (quirks_.thinks_by_default && effort_of(request_).is_any({"xhigh", "max"}));
    }
    if (type.is("enabled")) {
      return quirks_.max_thinking_budget == 0 || forces_tool_ || is_in_loop_without_thinking();
    }
    return type.is("adaptive") && !quirks_.adaptive_thinking;
  }

  [[nodiscard]] bool is_in_loop_without_thinking() const {
    JsonView first_step;
    for (const JsonView turn : request_.turns()) {
      const JsonView first_block = turn["content"].front()["type"];
      if (turn["role"].is("user") && !first_block.is("tool_result")) {
        first_step = {};
      } else if (turn["role"].is("assistant") && !first_step.exists()) {
        first_step = turn;
      }
    }
    return first_step.exists() &&
           !first_step["content"].front()["type"].is_any({"thinking", "redacted_thinking"});
  }

  [[nodiscard]] bool in_claudes_schemas() const {
    const auto cannot_enforce = [this](JsonView schema) {
      return !model_.capabilities.structured_output || anywhere_in(schema, is_loose_for_claude);
    };
    const auto is_unfit = [&](JsonView tool) {
      const JsonView schema = tool["input_schema"];
      return schema.exists() &&
             (has_odd_root(schema) || (tool["strict"].is_true() && cannot_enforce(schema)) ||
              !is_plain_name(tool["name"], providers::kAnthropicToolNames));
    };
    return std::ranges::any_of(request_.client_tools, is_unfit) || root_.has("output_format") ||
           (outline_.format.kind != FormatKind::kText &&
            cannot_enforce(root_["output_config"]["format"]["schema"]));
  }

  // Another vendor's model may have written the history.
  [[nodiscard]] bool in_claudes_turns() const {
    const auto is_unfit = [](JsonView block) {
      return (block["type"].is("text") && block["text"].text_bytes() == 0) ||
             (block["type"].is("thinking") && block["signature"].text_bytes() == 0) ||
             (block["type"].is("tool_use") &&
              !is_plain_name(block["id"], providers::kAnthropicToolNames));
    };
    return any_in(request_.turns(), [&](JsonView turn) {
      const JsonView content = turn["content"];
      return (turn["role"].is("system") && !quirks_.inline_system) || content.is("") ||
             (content.is_array() && content.is_empty()) || any_in(content, is_unfit);
    });
  }

  [[nodiscard]] bool in_functions(const providers::ServerRules& rules) const {
    return std::ranges::any_of(request_.client_tools, [&](JsonView tool) {
      const JsonView function = tool.has("function") ? tool["function"] : tool;
      const JsonView schema = function["parameters"];
      if (!tool["type"].is("function")) {
        return speaker_ != Speaker::kOpenAi || !model_.capabilities.reasoning;
      }
      return !is_plain_name(function["name"], providers::kOpenAiFormatToolNames) ||
             (!schema.is_empty() && has_odd_root(schema)) ||
             (function["strict"].is_true() && rules.strict_schemas == StrictSchemas::kClosedOnly &&
              anywhere_in(schema, is_loose_for_openai));
    });
  }

  [[nodiscard]] bool in_format(const providers::ServerRules& rules) const {
    const chat::OutputFormat& format = outline_.format;
    if (format.kind == FormatKind::kText) {
      return false;
    }
    // Open models wrap their JSON in fences and tags, which translation takes off.
    if (rules.writes_think_tags || model_.family == "claude") {
      return true;
    }
    if (format.kind == FormatKind::kJsonObject) {
      return !to_lower(request_.turns().raw()).contains("json");
    }
    const JsonView details = request_.dialect == Dialect::kResponses
                                 ? root_["text"]["format"]
                                 : root_["response_format"]["json_schema"];
    // OpenRouter has to be told to choose a host that enforces the schema.
    const bool has_many_hosts =
        speaker_ == Speaker::kOpenRouter && model_.family != "gpt" && model_.family != "gemini";
    return !model_.capabilities.structured_output || format.name.empty() ||
           !is_plain_name(details["name"], providers::kOpenAiFormatToolNames) ||
           (format.strict == true && (rules.strict_schemas == StrictSchemas::kNone ||
                                      has_many_hosts || has_odd_root(details["schema"]) ||
                                      anywhere_in(details["schema"], is_loose_for_openai)));
  }

  [[nodiscard]] bool in_responses() const {
    const JsonView reasoning = root_["reasoning"];
    const std::int64_t cap = outline_.max_output_tokens.value_or(providers::kLeastResponsesCap);
    return cap < providers::kLeastResponsesCap || reasoning.has("max_tokens") ||
           reasoning.has("enabled") || reasoning.has("exclude") ||
           (!model_.capabilities.reasoning && !reasoning.is_empty()) ||
           any_in(
               request_.turns(),
               [this](JsonView item) {
                 return item["call_id"].text_bytes() > kLongestResponsesCallId ||
                        (item["type"].is("reasoning") &&
                         (!model_.capabilities.reasoning ||
                          (speaker_ == Speaker::kOpenAi && !item["content"].is_empty())));
               });
  }

  // Clients may ask for reasoning in any vendor's words.
  [[nodiscard]] bool in_chat_reasoning() const {
    const bool has_tools = !outline_.tools.empty();
    return (root_.has("reasoning") && speaker_ != Speaker::kOpenRouter) ||
           (root_.has("thinking") &&
            (speaker_ != Speaker::kDeepSeek || root_["thinking"].size() > 1)) ||
           (speaker_ == Speaker::kOpenRouter && model_.family == "claude" &&
            (root_.has("reasoning_effort") || root_["reasoning"].has("effort") ||
             (thinks_ && forces_tool_))) ||
           (thinks_ && has_tools && quirks_.responses_for_tools && speaker_ == Speaker::kOpenAi) ||
           (thinks_ && forces_tool_ && speaker_ == Speaker::kDeepSeek && !root_.has("thinking"));
  }

  [[nodiscard]] bool in_chat_options(const providers::ServerRules& rules) const {
    const JsonView stop = root_["stop"];
    const bool has_stop = stop.is_string() || !stop.is_empty();
    const auto tools = std::ssize(request_.client_tools);
    const bool is_linked = std::ranges::any_of(request_.prompt.pdfs, &JsonView::is_null);
    return (outline_.choices > 1 && !rules.gives_several_choices) ||
           (has_stop && (quirks_.no_stop || stop.size() > kMostOpenAiStops)) ||
           (speaker_ == Speaker::kOpenAi &&
            request_.client_tools.size() > providers::kMostOpenAiChatTools) ||
           tools > quirks_.limit("max_tools").value_or(tools) ||
           (tools == 0 && (root_["tools"].is_array() || root_.has("tool_choice") ||
                           root_.has("parallel_tool_calls"))) ||
           (is_linked && rules.documents != providers::Documents::kInlineOrLinked) ||
           (!outline_.store && may_leave_state(request_, model_));
  }

  [[nodiscard]] bool in_chat_turns(const providers::ServerRules& rules) const {
    const bool takes_any_system = speaker_ == Speaker::kOpenAi || speaker_ == Speaker::kOpenRouter;
    const JsonView first = request_.turns().front();
    return any_in(request_.turns(), [&](JsonView turn) {
      const JsonView role = turn["role"];
      const auto is_unfit = [&](JsonView part) {
        const bool is_text = part["type"].is_any({"text", "refusal"});
        const JsonView file = part["file"];
        return (!is_text && !role.is("user")) || (file.has("file_data") && !file.has("filename")) ||
               part["image_url"].is_string();
      };
      const bool is_late_system = role.is("system") && turn.span() != first.span();
      return (role.is("developer") && !takes_any_system) ||
             (is_late_system && rules.needs_one_system_message) ||
             any_in(turn["content"], is_unfit) || in_chat_answer(turn, rules);
    });
  }

  [[nodiscard]] bool in_chat_answer(JsonView turn, const providers::ServerRules& rules) const {
    if (!turn["role"].is("assistant")) {
      return false;
    }
    const JsonView calls = turn["tool_calls"];
    const auto has_odd_id = [](JsonView call) {
      return !is_plain_name(call["id"], {.max_length = kLongestChatCallId});
    };
    if ((calls.is_array() && calls.is_empty()) ||
        (rules.needs_plain_call_ids && any_in(calls, has_odd_id)) ||
        (!turn.has("content") && !turn.has("refusal") && !turn.has("function_call") &&
         calls.is_null())) {
      return true;
    }
    switch (speaker_) {
      case Speaker::kOpenAi:
        return turn.has("reasoning_content") || turn.has("reasoning") ||
               turn.has("reasoning_details");
      case Speaker::kDeepSeek:
        return thinks_ && !outline_.tools.empty() && !turn.has("reasoning_content");
      default:
        return quirks_.checks_signatures && !calls.is_empty() && !turn.has("reasoning_details");
    }
  }

  const NativeRequest& request_;
  const chat::Request& outline_;
  JsonView root_;
  const router::Model& model_;
  const router::Quirks& quirks_;
  Speaker speaker_;
  bool thinks_;
  bool forces_tool_;
};

// Another server would pass over these without a word, or use them in ways that are not priced.
bool has_foreign_option(const NativeRequest& request, Speaker speaker) {
  const JsonView root = request.root;
  return (speaker != Speaker::kOpenAi &&
          (root.has("moderation") || root.has("functions") || root.has("function_call"))) ||
         (root.has("provider") &&
          (speaker != Speaker::kOpenRouter || !root["provider"].is_object()));
}

bool lacks_hosted_tool(const chat::HostedTools& hosted, const router::Capabilities& can) {
  return (hosted.web_search && !can.web_search) || (hosted.web_fetch && !can.web_fetch) ||
         (hosted.image_generation && !can.image_generation) ||
         (hosted.tool_search && !can.tool_search);
}

bool dropped_reasoning(const NativeRequest& request, Speaker speaker) {
  return any_in(request.turns(), [speaker](JsonView turn) {
    return turn.has("tool_calls") && !turn.has("reasoning_details") &&
           (speaker == Speaker::kOpenRouter ||
            (!turn.has("reasoning_content") && !turn.has("reasoning")));
  });
}

}  // namespace

Fit fit_of(const NativeRequest& request, const router::Model& model) {
  const Speaker speaker = speaker_for(request.dialect, model);
  const bool has_regional_price = model.price.regional_ppm != PriceCard().regional_ppm;
  if (request.needs_translation || !request.file_blocks.empty() || speaker == Speaker::kNone ||
      has_foreign_option(request, speaker) || (request.is_regional && !has_regional_price) ||
      lacks_hosted_tool(request.outline.hosted, model.capabilities)) {
    return Fit::kNone;
  }
  if (Misfits(request, model, speaker).any()) {
    return Fit::kNeedsAdapting;
  }
  return may_leave_state(request, model) && dropped_reasoning(request, speaker)
             ? Fit::kUnlessStateIsKept
             : Fit::kAsItIs;
}

bool leaves_reasoning_open(const NativeRequest& request) {
  const JsonView reasoning = request.root["reasoning"];
  return effort_of(request).is_null() && !request.root.has("thinking") &&
         !reasoning.has("enabled") && !reasoning.has("max_tokens");
}

bool will_think(const NativeRequest& request, const router::Model& model) {
  const JsonView root = request.root;
  const JsonView reasoning = root["reasoning"];
  if (!model.capabilities.reasoning || model.quirks.always_thinks) {
    return model.capabilities.reasoning;
  }
  if (root["thinking"].has("type")) {
    return !root["thinking"]["type"].is("disabled");
  }
  if (const JsonView effort = effort_of(request);
      !effort.is_null() && request.dialect != Dialect::kMessages) {
    return !effort.is("none");
  }
  return !reasoning["enabled"].is_false() &&
         (model.quirks.thinks_by_default || reasoning.has("max_tokens") ||
          reasoning["enabled"].is_true());
}

bool may_leave_state(const NativeRequest& request, const router::Model& model) {
  const Speaker speaker = speaker_for(request.dialect, model);
  // The catalogue often does not know whether a compatible server's model reasons.
  return request.dialect == Dialect::kChatCompletions && speaker != Speaker::kOpenAi &&
         !request.client_tools.empty() &&
         (speaker == Speaker::kCompatible || model.capabilities.reasoning);
}

}  // namespace sandgate::forwarding

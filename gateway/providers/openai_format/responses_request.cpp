// Writes requests for OpenAI's Responses API, which is used without its stored state.
#include "gateway/providers/encoding/hosted_history.h"
#include "gateway/providers/encoding/request_encoder.h"
#include "gateway/providers/openai_format/responses.h"
#include "gateway/providers/openai_format/responses_tools.h"
#include "gateway/providers/openai_format/tools_and_json_mode.h"

namespace sandgate::providers {
namespace {

using chat::Part;

Json text_part(std::string_view text) {
  return Json::object({{"type", "input_text"}, {"text", text}});
}

Json message(chat::Role role, Json content) {
  return Json::object({{"role", role_name(role)}, {"content", std::move(content)}});
}

Json reasoning_item(const Part& part) {
  Json summary = Json::array();
  if (const std::string& text = part.as<chat::Reasoning>()->text; !text.empty()) {
    summary.push(Json::object({{"type", "summary_text"}, {"text", text}}));
  }
  return Json::object({{"type", "reasoning"},
                       {"summary", std::move(summary)},
                       {"encrypted_content", part.state.data["encrypted_content"]}});
}

class ResponsesEncoder : RequestEncoder {
 public:
  ResponsesEncoder(const chat::Request& request, const router::Model& model)
      : RequestEncoder(request, model,
                       {.tool_names = kOpenAiFormatToolNames,
                        .has_plain_ids = true,
                        .hosted_origin = kResponsesOrigin}) {}

  Result<WireRequest> encode() && {
    const std::int64_t cap = output_cap(request_, model_);
    if (cap < kLeastResponsesCap) {
      return unsupported(model_, "an output cap below 16 tokens", "max_output_tokens");
    }
    body_ =
        Json::object({{"model", model_.upstream_id}, {"max_output_tokens", cap}, {"store", false}});
    if (request_.stream) {
      body_.set("stream", true);
    }
    write_options();
    write_format();
    write_tools();
    for (std::size_t position = 0; position < history_.turns().size(); ++position) {
      TRY_OK(write_turn(position));
    }
    body_.set("input", std::move(input_));
    return finish("/responses");
  }

 private:
  void write_options() {
    if (thinking_.effort == "minimal" && request_.hosted.any()) {
      thinking_.effort = "low";  // The least at which OpenAI runs its tools.
    }
    if (thinking_.order == Thinking::Order::kOff || !thinking_.effort.empty()) {
      body_.slot("reasoning").set("effort", thinking_.is_on ? thinking_.effort : "none");
    }
    if (thinking_.is_on && wants_summary(request_, model_)) {
      body_.slot("reasoning").set("summary", "auto");
    }
    if (model_.capabilities.reasoning) {
      body_.slot("include").push("reasoning.encrypted_content");
    }
    if (!thinking_.is_on && !model_.quirks.no_sampling) {
      parameters_.send("temperature", body_);
      parameters_.send("top_p", body_);
    }
    if (model_.quirks.verbosity && parameters_.has("verbosity")) {
      parameters_.send("verbosity", body_.slot("text"));
    }
    parameters_.send("prompt_cache_key", body_);
    parameters_.send("service_tier", body_);
    parameters_.send("parallel_tool_calls", body_);
  }

  void write_format() {
    JsonMode mode =
        plan_json_mode(StrictSchemas::kClosedOnly, request_, model_, history_, parameters_);
    if (mode.is_on) {
      const std::string_view type = mode.schema.is_null() ? "json_object" : "json_schema";
      body_.slot("text").set("format", std::move(mode.schema)).set("type", type);
    }
    if (!mode.instruction.empty()) {
      input_.push(message(chat::Role::kSystem, std::move(mode.instruction)));
    }
  }

  void write_tools() {
    write_hosted_tools(request_.hosted, parameters_, body_);
    for (const chat::Tool& tool : request_.tools) {
      Json& entry = body_.slot("tools").push(
          function_definition(StrictSchemas::kClosedOnly, tool, parameters_));
      entry.set("type", "function");
      entry.set("strict", entry["strict"].as_bool());  // Here the default would be true.
      if (tool.deferred && request_.hosted.tool_search) {
        entry.set("defer_loading", true);
      }
    }
    if (!body_.has("tools")) {
      return;
    }
    const chat::ToolChoice& choice = request_.tool_choice;
    if (choice.hosted) {
      const bool draws = choice.hosted == chat::HostedKind::kImageGeneration;
      body_.slot("tool_choice").set("type", draws ? "image_generation" : "web_search_preview");
      return;
    }
    const std::string_view word = tool_choice_word(choice);
    body_.set("tool_choice",
              word.empty()
                  ? Json::object({{"type", "function"},
                                  {"name", wire_tool_name(kOpenAiFormatToolNames, choice.name)}})
                  : Json(word));
  }

  [[nodiscard]] Result<Json> media_part(const chat::Media& media) const {
    if (media.kind == chat::Media::Kind::kAudio) {
      return unsupported(model_, "audio input", "messages");
    }
    if (media.kind == chat::Media::Kind::kImage) {
      return Json::object({{"type", "input_image"},
                           {"image_url", url_of(media)},
                           {"detail", media.detail.empty() ? "auto" : media.detail}});
    }
    if (media.base64.empty()) {
      return Json::object({{"type", "input_file"}, {"file_url", media.url}});
    }
    return Json::object(
        {{"type", "input_file"}, {"filename", filename_of(media)}, {"file_data", url_of(media)}});
  }

  Status write_result(const ToolUse& use) {
    const auto& result = *use.result->as<chat::ToolResult>();
    Json output = result.media.empty() ? Json(result_text(result))
                                       : Json::array({text_part(result_text(result))});
    for (const chat::Media& media : result.media) {
      TRY(Json attached, media_part(media));
      output.push(std::move(attached));
    }
    input_.push(Json::object(
        {{"type", "function_call_output"}, {"call_id", use.id}, {"output", std::move(output)}}));
    return {};
  }

  void write_answer(const Turn& turn) {
    auto use = turn.calls.begin();
    for (const Part* part : turn.parts) {
      const bool has_own_state = has_responses_state_of(model_, *part);
      if (const std::string* text = spoken_text(*part)) {
        Json& item = input_.push(message(chat::Role::kAssistant, *text));
        if (has_own_state && part->state.data.has("phase")) {
          item.set("phase", part->state.data["phase"]);
        }
      } else if (const auto* call = part->as<chat::ToolCall>()) {
        Json& item = input_.push(
            Json::object({{"type", "function_call"},
                          {"call_id", use->id},
                          {"name", use->name},
                          {"arguments", is_blank(call->arguments) ? "{}" : call->arguments}}));
        if (has_own_state && request_.hosted.tool_search) {
          set_if_given(item, "namespace", part->state.data["namespace"].as_string());
        }
        ++use;
      } else if (is_hosted(*part)) {
        if (const Json& block = part->state.data["block"]; block.size() > 0) {
          input_.push(block);
        }
      } else if (has_own_state && part->as<chat::Reasoning>() != nullptr &&
                 part->state.data.has("encrypted_content") && model_.capabilities.reasoning) {
        input_.push(reasoning_item(*part));
      }
    }
    // Reasoning is refused without the item that it led to.
    while (input_.items().back()["type"] == Json("reasoning")) {
      input_.edit_items().pop_back();
    }
  }

  Status write_turn(std::size_t position) {
    const Turn& turn = history_.turns()[position];
    if (turn.role == chat::Role::kAssistant) {
      write_answer(turn);
      return {};
    }
    for (const ToolUse& use : history_.answered_by(position)) {
      TRY_OK(write_result(use));
    }
    Json content = Json::array();
    for (const Part* part : turn.parts) {
      if (const std::string* text = spoken_text(*part)) {
        content.push(text_part(*text));
      } else if (const auto* media = part->as<chat::Media>()) {
        TRY(Json attached, media_part(*media));
        content.push(std::move(attached));
      }
    }
    if (content.size() > 0) {
      input_.push(message(turn.role, std::move(content)));
    }
    return {};
  }

  Json input_ = Json::array();
};

}  // namespace

bool has_responses_state_of(const router::Model& model, const chat::Part& part) {
  return part.state.origin == kResponsesOrigin &&
         part.state.data["provider"].as_string() == model.provider;
}

bool wants_summary(const chat::Request& request, const router::Model& model) {
  const chat::ReasoningOptions& asked = request.reasoning;
  return asked.want_text && !(asked.text_is_optional && model.vendor() == "openai");
}

Result<WireRequest> encode_responses(const chat::Request& request, const router::Model& model) {
  return ResponsesEncoder(request, model).encode();
}

}  // namespace sandgate::providers

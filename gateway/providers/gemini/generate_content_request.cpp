// Writes requests for Gemini's generateContent.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "common/text.h"
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/encoding/hosted_history.h"
#include "gateway/providers/encoding/json_schema.h"
#include "gateway/providers/encoding/request_encoder.h"
#include "gateway/providers/gemini/generate_content.h"

namespace sandgate::providers {
namespace {

using chat::Part;
using Order = Thinking::Order;

constexpr std::size_t kMaxStopSequences = 5;
constexpr std::int64_t kAutomaticBudget = -1;
// "skip_thought_signature_validator" in base64: for calls that Gemini did not make.
constexpr std::string_view kPlaceholderSignature = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

constexpr std::pair<std::string_view, std::string_view> kAspectRatios[] = {
    {"1024x1024", "1:1"}, {"1536x1024", "3:2"}, {"1024x1536", "2:3"}};

Json text_part(std::string_view text) { return Json::object({{"text", text}}); }

Json media_part(const chat::Media& media) {
  if (media.base64.empty()) {
    return Json::object(
        {{"fileData", Json::object({{"mimeType", mime_of(media)}, {"fileUri", media.url}})}});
  }
  return Json::object(
      {{"inlineData", Json::object({{"mimeType", mime_of(media)}, {"data", media.base64}})}});
}

// Null for the call of an image, which Gemini knows only as the image.
Json hosted_part(const Part& part) {
  Json written = part.state.data["block"];
  if (const auto* result = part.as<chat::HostedResult>();
      result != nullptr && !result->media.empty()) {
    written.set("inlineData", media_part(result->media.front())["inlineData"]);
  }
  const bool has_data =
      written.has("toolCall") || written.has("toolResponse") || written.has("inlineData");
  return has_data ? written : Json();
}

// An id that the gateway made up is not Gemini's to get back.
Json name_and_id(const ToolUse& use) {
  Json named = Json::object({{"name", use.name}});
  if (!use.id.starts_with(kMadeUpIdPrefix)) {
    named.set("id", use.id);
  }
  return named;
}

std::string to_upper(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(),
                 [](unsigned char letter) { return static_cast<char>(std::toupper(letter)); });
  return text;
}

class GeminiEncoder : RequestEncoder {
 public:
  GeminiEncoder(const chat::Request& request, const router::Model& model)
      : RequestEncoder(
            request, model,
            {.tool_names = kGeminiToolNames, .alternates = true, .hosted_origin = kGeminiOrigin}) {}

  Result<WireRequest> encode() && {
    if (history_.turns().back().role == chat::Role::kAssistant) {
      return unsupported_prefill(model_);
    }
    for (const Part* part : history_.system()) {
      add_system_text(*spoken_text(*part));
    }
    write_contents();
    drop_names_and_image_details();
    write_functions();
    write_hosted_tools();
    parameters_.send("service_tier", body_, "serviceTier");
    write_sampling();
    write_thinking();
    write_format();
    body_.set("generationConfig", std::move(config_));
    const std::string_view method =
        request_.stream ? "streamGenerateContent?alt=sse" : "generateContent";
    return finish(fmt::format("/v1beta/models/{}:{}", percent_encode(model_.upstream_id), method));
  }

 private:
  void add_system_text(std::string_view text) {
    body_.slot("systemInstruction").slot("parts").push(text_part(text));
  }

  void add_results(const std::vector<ToolUse>& uses, Json& parts) const {
    std::vector<Json> media_after;
    for (const ToolUse& use : uses) {
      const auto& result = *use.result->as<chat::ToolResult>();
      Json response = name_and_id(use);
      response.set("response", Json::object({{result.is_error ? "error" : "output", result.text}}));
      for (const chat::Media& media : result.media) {
        if (model_.quirks.tool_result_media && !media.base64.empty()) {
          response.slot("parts").push(media_part(media));
        } else {
          media_after.push_back(media_part(media));
        }
      }
      parts.push(Json::object({{"functionResponse", std::move(response)}}));
    }
    for (Json& media : media_after) {
      parts.push(std::move(media));
    }
  }

  void add_parts(const Turn& turn, Json& parts) const {
    auto use = turn.calls.begin();
    for (const Part* part : turn.parts) {
      Json signature = part->state.origin == kGeminiOrigin ? part->state.data["signature"] : Json();
      Json written;
      if (const std::string* text = spoken_text(*part)) {
        written = text_part(*text);
      } else if (const auto* media = part->as<chat::Media>()) {
        written = media_part(*media);
      } else if (const auto* call = part->as<chat::ToolCall>()) {
        written.set("functionCall", name_and_id(*use)).set("args", arguments_object(*call));
        if (signature.is_null() && use == turn.calls.begin() && model_.quirks.checks_signatures) {
          signature = kPlaceholderSignature;
        }
        ++use;
      } else if (const auto* thought = part->as<chat::Reasoning>();
                 thought != nullptr && !signature.is_null()) {
        written = Json::object({{"text", thought->text}, {"thought", true}});
      } else if (is_hosted(*part)) {
        written = hosted_part(*part);
      }
      if (written.is_null()) {
        continue;
      }
      if (!signature.is_null()) {
        written.set("thoughtSignature", std::move(signature));
      }
      parts.push(std::move(written));
    }
  }

  void write_contents() {
    for (std::size_t position = 0; position < history_.turns().size(); ++position) {
      const Turn& turn = history_.turns()[position];
      Json parts = Json::array();
      add_results(history_.answered_by(position), parts);
      add_parts(turn, parts);
      const std::string_view role = turn.role == chat::Role::kAssistant ? "model" : "user";
      body_.slot("contents").push(Json::object({{"role", role}, {"parts", std::move(parts)}}));
    }
  }

  [[nodiscard]] bool browses() const {
    return request_.hosted.web_search || request_.hosted.web_fetch;
  }

  // Gemini takes no bound on its searches, so `max_uses` is reported as dropped.
  void write_hosted_tools() {
    if (request_.hosted.web_search) {
      body_.slot("tools").push(Json::object({{"googleSearch", Json::object()}}));
    }
    if (request_.hosted.web_fetch) {
      body_.slot("tools").push(Json::object({{"urlContext", Json::object()}}));
    }
    if (browses() && !request_.tools.empty()) {
      body_.slot("toolConfig").set("includeServerSideToolInvocations", true);
    }
    if (!request_.hosted.image_generation) {
      return;
    }
    config_.set("responseModalities", Json::array({"TEXT", "IMAGE"}));
    for (const auto& [size, ratio] : kAspectRatios) {
      if (request_.hosted.image_generation->options["size"] == Json(size)) {
        parameters_.take(std::string(kImageOptionPrefix) + "size");
        config_.slot("imageConfig").set("aspectRatio", ratio);
      }
    }
  }

  void write_functions() {
    using Mode = chat::ToolChoice::Mode;
    if (request_.tools.empty()) {
      return;
    }
    Json declarations = Json::array();
    bool has_strict_tool = false;
    for (const chat::Tool& tool : request_.tools) {
      declarations.push(Json::object(
          {{"name", wire_tool_name(kGeminiToolNames, tool.name)},
           {"description", description_of(tool)},
           {"parametersJsonSchema", gemini_schema(parameters_schema(tool.parameters))}}));
      has_strict_tool |= tool.strict == true;
    }
    body_.slot("tools").push(Json::object({{"functionDeclarations", std::move(declarations)}}));

    const chat::ToolChoice& choice = request_.tool_choice;
    // Beside its own tools, Gemini has no mode AUTO.
    const std::string_view free_mode = has_strict_tool || browses() ? "VALIDATED" : "AUTO";
    const std::string_view mode = choice.mode == Mode::kNone ? "NONE" : free_mode;
    Json& calling = body_.slot("toolConfig").slot("functionCallingConfig");
    calling.set("mode", forces_tool(request_) ? "ANY" : mode);
    if (choice.mode == Mode::kNamed) {
      calling.slot("allowedFunctionNames").push(wire_tool_name(kGeminiToolNames, choice.name));
    }
  }

  void write_sampling() {
    config_.set("maxOutputTokens", output_cap(request_, model_));
    if (request_.choices > 1) {
      config_.set("candidateCount", request_.choices);
    }
    if (Json stops = stop_sequences(request_, kMaxStopSequences); stops.size() > 0) {
      config_.set("stopSequences", std::move(stops));
    }
    if (!model_.quirks.no_sampling) {
      parameters_.send("temperature", config_);
      parameters_.send("top_p", config_, "topP");
      parameters_.send("top_k", config_, "topK");
    }
    // Gemini's seed has 32 bits.
    if (const auto seed = request_.tuning.seed; seed && *seed == static_cast<std::int32_t>(*seed)) {
      parameters_.send("seed", config_);
    }
  }

  void write_thinking() {
    const chat::ReasoningOptions& asked = request_.reasoning;
    Json config;
    if (thinking_.order == Order::kOff) {
      config.set("thinkingBudget", 0);
    } else if (thinking_.order == Order::kOn && model_.quirks.max_thinking_budget > 0) {
      const bool is_free = asked.effort.empty() && !asked.budget_tokens;
      config.set("thinkingBudget", is_free ? kAutomaticBudget : thinking_budget(request_, model_));
    } else if (!thinking_.effort.empty() && !model_.quirks.efforts.empty()) {
      config.set("thinkingLevel", to_upper(thinking_.effort));
    }
    if (thinking_.is_on && thinking_.is_shown) {
      config.set("includeThoughts", true);
    }
    if (!config.is_null()) {
      config_.set("thinkingConfig", std::move(config));
    }
  }

  void write_format() {
    const chat::OutputFormat& format = request_.format;
    if (format.kind == chat::OutputFormat::Kind::kText) {
      return;
    }
    if (!model_.capabilities.structured_output ||
        (model_.quirks.no_schema_with_tools && body_.has("tools"))) {
      add_system_text(json_instruction(format, parameters_));
      return;
    }
    config_.set("responseMimeType", "application/json");
    if (format.kind == chat::OutputFormat::Kind::kJsonSchema) {
      config_.set("responseJsonSchema", gemini_schema(format.schema));
    }
  }

  Json config_;
};

}  // namespace

Json gemini_schema(Json schema) {
  walk_schema(schema, [](Json& node) {
    node.erase("$schema");
    if (node.has("const")) {
      node.set("enum", Json::array({node["const"]}));
      node.erase("const");
    }
    if (node.has("$ref")) {
      std::erase_if(node.edit_members(), [](const JsonMember& member) {
        return !member.key.starts_with('$') && member.key != "definitions";
      });
    }
  });
  return schema;
}

Result<WireRequest> encode_gemini(const chat::Request& request, const router::Model& model) {
  return GeminiEncoder(request, model).encode();
}

}  // namespace sandgate::providers

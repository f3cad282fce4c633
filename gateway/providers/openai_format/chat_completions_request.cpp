// Writes Chat Completions requests by a server's rules. The rules here about a model's family hold
// on whichever server offers the model.
#include <algorithm>

#include "gateway/providers/encoding/request_encoder.h"
#include "gateway/providers/openai_format/chat_completions.h"
#include "gateway/providers/openai_format/tools_and_json_mode.h"

namespace sandgate::providers {
namespace {

using chat::CacheMark;
using chat::Part;

constexpr std::size_t kMaxStopSequences = 4;

bool is_plain_text(const Json& part) { return part.has("text") && !part.has("cache_control"); }

History::Rules history_rules(const ServerRules& rules) {
  return {.tool_names = kOpenAiFormatToolNames,
          .has_one_system_message = rules.needs_one_system_message,
          .has_plain_ids = rules.needs_plain_call_ids};
}

class ChatEncoder : RequestEncoder {
 public:
  ChatEncoder(const OpenAiFormatAdapter& server, const chat::Request& request,
              const router::Model& model)
      : RequestEncoder(request, model, history_rules(server.rules(model))),
        server_(server),
        rules_(server.rules(model)) {}

  Result<WireRequest> encode() && {
    if (history_.ends_in_prefill() && model_.quirks.no_prefill) {
      return unsupported_prefill(model_);
    }
    write_basics();
    server_.write_thinking(draft());
    write_sampling();
    write_tools();
    for (std::size_t position = 0; position < history_.turns().size(); ++position) {
      TRY_OK(write_turn(position));
    }
    write_format();
    mark_whole_prompt();
    body_.set("messages", std::move(messages_));
    server_.finish_request(draft());
    return finish("/chat/completions");
  }

 private:
  ChatDraft draft() { return {request_, model_, parameters_, thinking_, body_}; }

  void write_basics() {
    // A server may ignore a cap under the name that it does not know, leaving the output uncapped.
    const bool has_new_name =
        rules_.needs_max_completion_tokens || model_.quirks.max_completion_tokens;
    body_ = Json::object(
        {{"model", model_.upstream_id},
         {has_new_name ? "max_completion_tokens" : "max_tokens", output_cap(request_, model_)}});
    server_.add_own_fields(model_, body_);
    if (request_.stream) {
      body_.set("stream", true);
      body_.set("stream_options", Json::object({{"include_usage", true}}));
    }
    if (request_.choices > 1) {
      body_.set("n", request_.choices);
    }
    if (Json stops = stop_sequences(request_, kMaxStopSequences);
        stops.size() > 0 && !model_.quirks.no_stop) {
      body_.set("stop", std::move(stops));
    }
  }

  void write_sampling() {
    const bool is_fixed_by_thinking = rules_.thinking_fixes_sampling || model_.family == "gpt";
    if (!model_.quirks.no_sampling && !(thinking_.is_on && is_fixed_by_thinking)) {
      send_if_taken({"temperature"});
      if (rules_.takes_top_p_with_temperature || !body_.has("temperature")) {
        send_if_taken({"top_p"});
      }
      send_if_taken({"top_k", "frequency_penalty", "presence_penalty", "logprobs", "top_logprobs",
                     "logit_bias"});
    }
    send_if_taken({"seed"});
    if (model_.family != "gemini") {
      send_if_taken({"parallel_tool_calls"});
    }
    if (model_.quirks.verbosity) {
      send_if_taken({"verbosity"});
    }
    send_if_taken({"prompt_cache_key", "service_tier"});
  }

  void send_if_taken(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (std::ranges::count(rules_.refused_parameters, name) == 0) {
        parameters_.send(name, body_);
      }
    }
  }

  void write_tools() {
    if (request_.tools.empty()) {
      return;
    }
    for (const chat::Tool& tool : request_.tools) {
      body_.slot("tools").push(Json::object(
          {{"type", "function"},
           {"function", function_definition(rules_.strict_schemas, tool, parameters_)}}));
    }
    const chat::ToolChoice& choice = request_.tool_choice;
    if (choice.mode == chat::ToolChoice::Mode::kNamed) {
      Json function = Json::object({{"name", wire_tool_name(kOpenAiFormatToolNames, choice.name)}});
      body_.set("tool_choice",
                Json::object({{"type", "function"}, {"function", std::move(function)}}));
    } else if (choice.mode != chat::ToolChoice::Mode::kAuto) {
      body_.set("tool_choice", tool_choice_word(choice));
    }
  }

  void write_format() {
    JsonMode mode = plan_json_mode(rules_.strict_schemas, request_, model_, history_, parameters_);
    if (!mode.schema.is_null()) {
      body_.set("response_format",
                Json::object({{"type", "json_schema"}, {"json_schema", std::move(mode.schema)}}));
    } else if (mode.is_on) {
      body_.set("response_format", Json::object({{"type", "json_object"}}));
    }
    if (mode.instruction.empty()) {
      return;
    }
    // Many open models' templates take one system message only.
    Json::Array& messages = messages_.edit_items();
    if (Json& first = messages.front();
        first["role"] == Json("system") && first["content"].is_string()) {
      first.set("content", first["content"].as_string() + "\n\n" + mode.instruction);
    } else {
      messages.insert(messages.begin(),
                      Json::object({{"role", "system"}, {"content", std::move(mode.instruction)}}));
    }
  }

  Json marked_text(std::string_view text, CacheMark mark) {
    Json part = text_block(text);
    const std::size_t kept_for_end = request_.cache_whole_prompt == CacheMark::kNone ? 0 : 1;
    if (mark != CacheMark::kNone && model_.quirks.cache_marks &&
        cache_marks_ + kept_for_end < kMaxCacheMarks) {
      part.set("cache_control", cache_control(mark));
      ++cache_marks_;
    }
    return part;
  }

  // Only Claude needs this: the others cache by themselves, and Gemini's marks cost extra.
  void mark_whole_prompt() {
    if (request_.cache_whole_prompt == CacheMark::kNone || !model_.quirks.cache_marks ||
        model_.family == "gemini") {
      return;
    }
    Json& content = messages_.edit_items().back().slot("content");
    if (!is_blank(content.as_string())) {
      content = Json::array({text_block(content.as_string())});
    }
    for (std::size_t position = content.size(); position-- > 0;) {
      if (content.at(position).has("text")) {
        content.edit_items()[position].set("cache_control",
                                           cache_control(request_.cache_whole_prompt));
        return;
      }
    }
  }

  [[nodiscard]] Result<Json> media_part(const chat::Media& media) const {
    if (media.kind == chat::Media::Kind::kImage) {
      Json image = Json::object({{"url", url_of(media)}});
      if (!media.detail.empty()) {
        image.set("detail", media.detail);
      }
      return Json::object({{"type", "image_url"}, {"image_url", std::move(image)}});
    }
    if (media.kind == chat::Media::Kind::kAudio) {
      const std::string_view format = media.mime.contains("wav") ? "wav" : "mp3";
      return Json::object(
          {{"type", "input_audio"},
           {"input_audio", Json::object({{"data", media.base64}, {"format", format}})}});
    }
    if (media.base64.empty() && rules_.documents != Documents::kInlineOrLinked) {
      return unsupported(model_, "a PDF given by URL", "messages");
    }
    if (rules_.documents == Documents::kNone) {
      return unsupported(model_, "PDF input", "messages");
    }
    return Json::object(
        {{"type", "file"},
         {"file", Json::object({{"filename", filename_of(media)}, {"file_data", url_of(media)}})}});
  }

  // A string where one will do: some servers take nothing else.
  [[nodiscard]] Json simplified(Json parts) const {
    if ((rules_.takes_lists_of_text && parts.size() > 1) ||
        !std::all_of(parts.items().begin(), parts.items().end(), is_plain_text)) {
      return parts;
    }
    if (parts.size() == 1) {
      return std::move(parts.edit_items().front().slot("text"));
    }
    std::string text;
    for (const Json& part : parts.items()) {
      text += (text.empty() ? "" : "\n\n") + part["text"].as_string();
    }
    return text;
  }

  Json& add_message(const Turn& turn, Json content) {
    Json& message = messages_.push(
        Json::object({{"role", role_name(turn.role)}, {"content", std::move(content)}}));
    if (!turn.name.empty()) {
      message.set("name", turn.name);
    }
    return message;
  }

  // Tool messages hold only text, so their media goes into the user message after them.
  Status write_results(const std::vector<ToolUse>& uses, Json& next_parts) {
    for (const ToolUse& use : uses) {
      const auto& result = *use.result->as<chat::ToolResult>();
      Json content = simplified(Json::array({marked_text(result_text(result), use.result->cache)}));
      messages_.push(Json::object(
          {{"role", "tool"}, {"tool_call_id", use.id}, {"content", std::move(content)}}));
      if (!result.media.empty()) {
        next_parts.push(text_block("Attached to the result of " + use.name + ":"));
      }
      for (const chat::Media& media : result.media) {
        TRY(Json attached, media_part(media));
        next_parts.push(std::move(attached));
      }
    }
    return {};
  }

  [[nodiscard]] Json call_json(const ToolUse& use) const {
    const auto& call = *use.call->as<chat::ToolCall>();
    const bool is_fit =
        !is_blank(call.arguments) &&
        (rules_.takes_broken_arguments || Json::parse(call.arguments).value_or(Json()).is_object());
    Json function =
        Json::object({{"name", use.name},
                      {"arguments", is_fit ? call.arguments : arguments_object(call).dump()}});
    return Json::object({{"id", use.id}, {"type", "function"}, {"function", std::move(function)}});
  }

  void write_answer(const Turn& turn) {
    std::string text;
    CacheMark mark = CacheMark::kNone;
    for (const Part* part : turn.parts) {
      if (const std::string* spoken = spoken_text(*part)) {
        text += *spoken;
        mark = std::max(mark, part->cache);
      }
    }
    const Json no_text = rules_.takes_null_content ? Json() : Json("");
    Json& message = add_message(
        turn, text.empty() ? no_text : simplified(Json::array({marked_text(text, mark)})));
    for (const ToolUse& use : turn.calls) {
      message.slot("tool_calls").push(call_json(use));
    }
    server_.restore_reasoning(draft(), turn, message);
  }

  Status write_turn(std::size_t position) {
    const Turn& turn = history_.turns()[position];
    if (turn.role == chat::Role::kAssistant) {
      write_answer(turn);
      return {};
    }
    Json parts = Json::array();
    TRY_OK(write_results(history_.answered_by(position), parts));
    for (const Part* part : turn.parts) {
      if (const std::string* text = spoken_text(*part)) {
        parts.push(marked_text(*text, part->cache));
      } else if (const auto* media = part->as<chat::Media>()) {
        TRY(Json attached, media_part(*media));
        parts.push(std::move(attached));
      }
    }
    if (parts.size() > 0) {
      add_message(turn, simplified(std::move(parts)));
    }
    return {};
  }

  const OpenAiFormatAdapter& server_;
  ServerRules rules_;
  std::size_t cache_marks_ = 0;
  Json messages_ = Json::array();
};

}  // namespace

Result<WireRequest> encode_chat(const OpenAiFormatAdapter& server, const chat::Request& request,
                                const router::Model& model) {
  return ChatEncoder(server, request, model).encode();
}

}  // namespace sandgate::providers

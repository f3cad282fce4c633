// The request of POST /v1/chat/completions.
#include <limits>

#include "common/text.h"
#include "gateway/api/chat_completions/tools.h"
#include "gateway/api/dialect/fields.h"

namespace sandgate::api {
namespace {

using Kind = chat::Media::Kind;

constexpr std::int64_t kMaxChoices = 128;
constexpr double kMaxBias = 100;

Result<chat::Media> read_image(const JsonFields& part) {
  if (part.json()["image_url"].is_string()) {
    return read_media_url(part, "image_url", Kind::kImage);
  }
  TRY(const JsonFields image, read_required_object(part, "image_url"));
  TRY(chat::Media media, read_media_url(image, "url", Kind::kImage));
  TRY(media.detail, read_image_detail(image));
  return media;
}

Result<chat::Media> read_media(const JsonFields& part, std::string_view type) {
  if (type == "image_url") {
    return read_image(part);
  }
  if (type == "file") {
    TRY(const JsonFields file, read_required_object(part, "file"));
    return read_openai_file(file);
  }
  if (type == "input_audio") {
    TRY(const JsonFields audio, read_required_object(part, "input_audio"));
    TRY(const std::string format, read_required_enum(audio, "format", {"wav", "mp3"}));
    return read_media_base64(audio, "data", Kind::kAudio, "audio/" + format);
  }
  return unsupported_type(part, "text, image_url, file or input_audio");
}

Result<chat::Part> read_part(const JsonFields& fields, chat::Role role) {
  const std::string& type = type_of(fields);
  if (type == "text") {
    return read_text_part(fields);
  }
  if (type == "refusal" && role == chat::Role::kAssistant) {
    return read_refusal_part(fields);
  }
  if (role != chat::Role::kUser) {
    return unsupported_type(fields, "text");
  }
  return media_part(fields, read_media(fields, type));
}

Result<std::vector<chat::Part>> read_assistant_parts(const JsonFields& message) {
  if (message.json().has("function_call")) {
    return unsupported(message, "function_call", "is not supported: use `tool_calls`");
  }
  // The SDK's copy of the content, and the places of citations in it.
  message.skip({"parsed", "annotations"});
  std::vector<chat::Part> parts;
  TRY(std::string reasoning, message.text("reasoning_content"));
  if (!reasoning.empty()) {
    parts.push_back({.content = chat::Reasoning{std::move(reasoning)}});
  }
  if (message.json().has("content") && message.json()["content"] != Json("")) {
    TRY(std::vector<chat::Part> content,
        read_content(message, "content", chat::Role::kAssistant, read_part));
    for (chat::Part& part : content) {
      parts.push_back(std::move(part));
    }
  }
  TRY(std::string refusal, message.text("refusal"));
  if (!refusal.empty()) {
    parts.push_back({.content = chat::Refusal{std::move(refusal)}});
  }
  TRY(const std::vector<JsonFields> calls, message.objects("tool_calls"));
  for (const JsonFields& call : calls) {
    TRY(parts.emplace_back(), read_chat_call(call));
  }
  return parts;
}

Status read_message(const JsonFields& fields, std::vector<chat::Message>& messages) {
  TRY(const std::string role,
      read_required_enum(fields, "role", {"system", "developer", "user", "assistant", "tool"}));
  if (role == "tool") {
    TRY(std::string call_id, read_name(fields, "tool_call_id"));
    fields.skip({"name"});  // The call has it.
    TRY(std::vector<chat::Part> output,
        read_content(fields, "content", chat::Role::kUser, read_part));
    append_tool_result(messages, make_tool_result(std::move(call_id), std::move(output)));
    return {};
  }
  chat::Message message{.role = role_named(role)};
  TRY(message.name, fields.text("name"));
  TRY(message.parts, message.role == chat::Role::kAssistant
                         ? read_assistant_parts(fields)
                         : read_content(fields, "content", message.role, read_part));
  messages.push_back(std::move(message));
  return {};
}

Result<Json> read_logit_bias(const JsonFields& body) {
  TRY(const JsonFields biases, body.object("logit_bias"));
  for (const JsonMember& bias : biases.json().members()) {
    const double value = bias.value.as_double();
    if (!parse_int(bias.key) || !bias.value.is_number() || value < -kMaxBias || value > kMaxBias) {
      return invalid_field("logit_bias", "must map token ids to numbers from -100 to 100");
    }
  }
  return biases.json().size() == 0 ? Json() : biases.take_all();
}

Status read_tuning(const JsonFields& body, chat::Tuning& tuning) {
  using Limits = std::numeric_limits<std::int64_t>;
  TRY_OK(read_openai_sampling(body, tuning));
  TRY(tuning.top_k, body.integer("top_k", 0, kMaxTokenCount));
  TRY(tuning.frequency_penalty, body.number("frequency_penalty", -2, 2));
  TRY(tuning.presence_penalty, body.number("presence_penalty", -2, 2));
  TRY(tuning.seed, body.integer("seed", Limits::min(), Limits::max()));
  TRY(tuning.logit_bias, read_logit_bias(body));
  TRY(tuning.logprobs, read_flag(body, "logprobs"));
  TRY(tuning.verbosity, read_enum(body, "verbosity", {"low", "medium", "high"}));
  return {};
}

Status read_output_limits(const JsonFields& body, chat::Request& request) {
  TRY(const auto old_cap, body.integer("max_tokens", 1, kMaxTokenCount));
  TRY(const auto cap, body.integer("max_completion_tokens", 1, kMaxTokenCount));
  request.max_output_tokens = cap ? cap : old_cap;
  TRY(const auto choices, body.integer("n", 1, kMaxChoices));
  request.choices = static_cast<int>(choices.value_or(1));
  TRY(request.stop, read_stop(body, "stop"));
  return {};
}

// A bare effort does not ask for the text: OpenAI refuses that to unverified organisations.
Status read_all_reasoning(const JsonFields& body, ParsedChat& parsed) {
  chat::ReasoningOptions& reasoning = parsed.request.reasoning;
  TRY(reasoning.effort, read_effort(body, "reasoning_effort"));
  TRY_OK(read_reasoning(body, parsed));
  TRY(const JsonFields options, body.object("reasoning"));
  TRY(const bool is_excluded, read_flag(options, "exclude"));
  reasoning.want_text = options.json().size() > 0 && !is_excluded && reasoning.effort != "none";
  return read_thinking(body, parsed);
}

Status read_reply_options(const JsonFields& body, ParsedChat& parsed) {
  if (body.json().has("response_format")) {
    TRY(const JsonFields format, body.object("response_format"));
    TRY(const JsonFields details, format.object("json_schema"));
    TRY(parsed.request.format, read_output_format(format, details));
  }
  TRY(const JsonFields stream_options, body.object("stream_options"));
  TRY(parsed.usage_chunk, read_flag(stream_options, "include_usage"));
  return {};
}

}  // namespace

Result<ParsedChat> parse_chat_completions(const Json& body, std::string_view workspace) {
  ParsedChat parsed;
  chat::Request& request = parsed.request;
  JsonReads reads;
  TRY(const JsonFields fields, JsonFields::of(body, {}, &reads));
  TRY_OK(read_shared_options(fields, {}, workspace, parsed));
  TRY(const std::vector<JsonFields> messages, read_nonempty_list(fields, "messages"));
  for (const JsonFields& message : messages) {
    TRY_OK(read_message(message, request.messages));
    TRY_OK(read_sealed_turn(message, parsed));
  }
  TRY(request.store, read_flag(fields, "store", true));
  order_tool_results(request.messages);
  TRY_OK(check_tool_results(request.messages, "messages"));
  TRY_OK(read_chat_tools(fields, parsed));
  TRY_OK(read_tuning(fields, request.tuning));
  TRY_OK(read_output_limits(fields, request));
  TRY_OK(read_all_reasoning(fields, parsed));
  TRY_OK(read_reply_options(fields, parsed));
  note_unread(body, std::move(reads), parsed.dropped);
  return parsed;
}

}  // namespace sandgate::api

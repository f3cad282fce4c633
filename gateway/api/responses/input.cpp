#include "gateway/api/responses/input.h"

#include <fmt/core.h>

#include "common/text.h"
#include "gateway/api/dialect/sandbox_tools.h"
#include "gateway/api/responses/client_calls.h"
#include "gateway/api/responses/code_items.h"
#include "gateway/api/responses/compaction.h"
#include "gateway/api/responses/hosted_items.h"
#include "gateway/providers/openai_format/responses.h"

namespace sandgate::api {
namespace {

Result<chat::Media> read_image(const JsonFields& part) {
  constexpr auto kKind = chat::Media::Kind::kImage;
  TRY(chat::Media media, part.json().has("file_id") ? read_file_id(part, kKind)
                                                    : read_media_url(part, "image_url", kKind));
  TRY(media.detail, read_image_detail(part));
  return media;
}

Result<chat::Part> read_part(const JsonFields& part, chat::Role role) {
  const std::string& type = type_of(part);
  if (type == "input_text" || type == "output_text") {
    // What a reply says about its text, and the SDK's copy of it.
    part.skip({"annotations", "logprobs", "parsed"});
    return read_text_part(part);
  }
  if (role == chat::Role::kAssistant) {
    return type == "refusal" ? read_refusal_part(part)
                             : unsupported_type(part, "output_text or refusal");
  }
  if (role == chat::Role::kSystem) {
    return unsupported_type(part, "input_text");
  }
  if (type == "input_image") {
    return media_part(part, read_image(part));
  }
  if (type == "input_file") {
    return media_part(part, read_openai_file(part));
  }
  return unsupported_type(part, "input_text, input_image or input_file");
}

Status read_message(const JsonFields& item, std::vector<chat::Message>& messages) {
  TRY(const std::string name,
      read_required_enum(item, "role", {"system", "developer", "user", "assistant"}));
  const chat::Role role = role_named(name);
  TRY(std::vector<chat::Part> parts, read_content(item, "content", role, read_part));
  if (role == chat::Role::kAssistant) {
    append_to_assistant(messages, std::move(parts));
  } else {
    messages.push_back({.role = role, .parts = std::move(parts)});
  }
  return {};
}

// What one of Codex's agents tells another.
Status read_agent_message(const JsonFields& item, std::vector<chat::Message>& messages) {
  TRY(const std::string author, item.text("author"));
  TRY(const std::string recipient, item.text("recipient"));
  TRY(std::vector<chat::Part> parts, read_content(item, "content", chat::Role::kUser, read_part));
  const std::string heading = fmt::format("Message from {} to {}:\n", author, recipient);
  parts.insert(parts.begin(), chat::Part{.content = chat::Text{heading}});
  messages.push_back({.role = chat::Role::kUser, .parts = std::move(parts)});
  return {};
}

Status read_call_output(const JsonFields& item, std::vector<chat::Message>& messages) {
  if (!is_one_of(type_of(item), {"function_call_output", "custom_tool_call_output"})) {
    TRY(chat::ToolResult result, read_builtin_output(item));
    append_tool_result(messages, {.content = std::move(result)});
    return {};
  }
  TRY(std::vector<chat::Part> output, read_content(item, "output", chat::Role::kUser, read_part));
  TRY(const std::string name, item.text("name"));
  item.skip({"namespace"});
  if (!item.json().has("call_id") && !name.empty()) {
    // A tool can report without having been called.
    output.insert(output.begin(), chat::Part{.content = chat::Text{"Output of " + name + ":\n"}});
    messages.push_back({.role = chat::Role::kUser, .parts = std::move(output)});
    return {};
  }
  TRY(std::string call_id, read_name(item, "call_id"));
  append_tool_result(messages, make_tool_result(std::move(call_id), std::move(output)));
  return {};
}

// The pipeline puts back the state that Sandgate keeps. A forwarded answer carries OpenAI's own.
Status read_reasoning_item(const JsonFields& item, std::vector<chat::Message>& messages) {
  TRY(const std::vector<JsonFields> entries,
      item.objects(item.json()["summary"].size() > 0 ? "summary" : "content"));
  for (const JsonFields& entry : entries) {
    entry.skip({"type"});
    TRY(std::string text, entry.required_text("text"));
    append_to_assistant(messages, {{.content = chat::Reasoning{std::move(text)}}});
  }
  const Json& state = item.json()["encrypted_content"];
  if (!state.as_string().empty() && !state.as_string().starts_with("sandgate-")) {
    if (entries.empty()) {
      append_to_assistant(messages, {{.content = chat::Reasoning{}}});
    }
    messages.back().parts.back().state = {
        .origin = std::string(providers::kResponsesOrigin),
        .data = Json::object({{"encrypted_content", state}, {"provider", "openai"}})};
  }
  return {};
}

Status read_item(const JsonFields& item, std::vector<chat::Message>& messages) {
  TRY(const std::string type, item.text("type", "message"));
  item.skip({"id", "status"});
  if (type == "message") {
    return read_message(item, messages);
  }
  if (type == "reasoning") {
    return read_reasoning_item(item, messages);
  }
  if (is_hosted_item(item.json())) {
    return read_hosted_item(item, messages);
  }
  if (is_client_call(type)) {
    TRY(chat::ToolCall call, read_client_call(item));
    append_to_assistant(messages, {{.content = std::move(call)}});
    return {};
  }
  if (is_client_output(type)) {
    return read_call_output(item, messages);
  }
  if (type == "agent_message") {
    return read_agent_message(item, messages);
  }
  if (type == "additional_tools" || type == "configuration_update") {
    item.skip({"role"});
    return {};  // They are read with the request's other tools and settings.
  }
  return unsupported_type(item,
                          "message, reasoning, item_reference, additional_tools, or the call or "
                          "the output of a supported tool");
}

// Many clients put each result right after its call. Calls of one response were one turn, and
// its reasoning state is valid only for the whole of it.
void rejoin_last_call(std::vector<chat::Message>& messages) {
  const std::size_t count = messages.size();
  if (count < 3 || messages.back().parts.size() != 1 ||
      messages[count - 3].role != chat::Role::kAssistant) {
    return;
  }
  chat::Message call = std::move(messages.back());
  messages.pop_back();
  if (ends_with_tool_result(messages)) {
    messages[count - 3].parts.push_back(std::move(call.parts.front()));
  } else {
    messages.push_back(std::move(call));
  }
}

// An output item's id tells which response the answer is from.
void note_source(const Json& item, std::vector<chat::Message>& messages) {
  std::string response_id = response_id_of_item(item["id"].as_string());
  if (!response_id.empty() && !messages.empty() && messages.back().role == chat::Role::kAssistant) {
    messages.back().source.id = std::move(response_id);
  }
}

Status read_items(const std::vector<JsonFields>& items, ParsedResponses& parsed) {
  std::vector<chat::Message>& messages = parsed.input;
  std::string last_caller;
  CodeItemReader code_items;
  for (const JsonFields& item : items) {
    if (type_of(item) == "compaction_trigger") {
      item.skip({"type"});
      parsed.asks_for_compaction = true;
      continue;
    }
    if (type_of(item) == "compaction") {
      item.skip({"type"});
      TRY(messages.emplace_back(), read_compaction(item));
      continue;
    }
    TRY(const bool shows_code, code_items.read(item, messages));
    TRY_OK(shows_code ? Status() : read_item(item, messages));
    TRY_OK(read_sealed_turn(item, parsed));
    note_source(item.json(), messages);
    if (shows_code || !is_client_call(type_of(item)) || is_hosted_item(item.json())) {
      continue;
    }
    std::string caller = response_id_of_item(item.json()["id"].as_string());
    if (!caller.empty() && caller == last_caller) {
      rejoin_last_call(messages);
    }
    last_caller = std::move(caller);
  }
  return {};
}

}  // namespace

Result<std::vector<JsonFields>> read_responses_input(const JsonFields& body,
                                                     ParsedResponses& parsed) {
  std::vector<JsonFields> items;
  if (body.json()["input"].is_string()) {
    parsed.input.push_back(chat::text_message(chat::Role::kUser, body.take("input").as_string()));
  } else if (body.json().has("input")) {
    TRY(items, as_parts(body, "input"));
    TRY_OK(read_items(items, parsed));
    order_tool_results(parsed.input);
  }
  if (parsed.input.empty() && parsed.previous_response_id.empty()) {
    return invalid_field("input", "is required and must not be empty");
  }
  return items;
}

std::string response_id_of_item(std::string_view item_id) {
  const std::vector<std::string_view> pieces = split(item_id, '_');
  return pieces.size() == 3 ? "resp_" + std::string(pieces[1]) : std::string();
}

}  // namespace sandgate::api

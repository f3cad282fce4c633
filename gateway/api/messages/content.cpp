#include "gateway/api/messages/content.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "common/text.h"
#include "gateway/api/dialect/sandbox_tools.h"
#include "gateway/api/messages/code_blocks.h"
#include "gateway/api/messages/hosted_blocks.h"
#include "gateway/api/messages/tools.h"

namespace sandgate::api {
namespace {

using MediaKind = chat::Media::Kind;

constexpr std::string_view kBillingHeader = "x-anthropic-billing-header:";

Result<chat::Media> read_source(const JsonFields& block, MediaKind kind) {
  TRY(const JsonFields source, read_required_object(block, "source"));
  const std::string& type = type_of(source);
  if (type == "url") {
    return read_media_url(source, "url", kind);
  }
  if (type == "file") {
    return read_file_id(source, kind);
  }
  if (type != "base64") {
    return unsupported_type(source, kind == MediaKind::kImage
                                        ? "base64, url or file"
                                        : "base64, url, file, text or content");
  }
  TRY(std::string mime, read_name(source, "media_type"));
  return read_media_base64(source, "data", kind, std::move(mime));
}

Result<chat::Part> read_only_text(const JsonFields& block, chat::Role /*role*/) {
  return type_of(block) == "text" ? read_text_part(block) : unsupported_type(block, "text");
}

// The `content` of a document or a search result.
Result<std::string> read_passages(const JsonFields& holder) {
  TRY(const std::vector<chat::Part> parts,
      read_content(holder, "content", chat::Role::kUser, read_only_text));
  std::vector<std::string> passages;
  passages.reserve(parts.size());
  for (const chat::Part& part : parts) {
    passages.push_back(part.as<chat::Text>()->text);
  }
  return join(passages, "\n");
}

// A document of plain text becomes text, which every model can read.
Result<chat::Part> text_document(const JsonFields& block, Result<std::string> read,
                                 chat::DocumentInfo document) {
  TRY(std::string text, std::move(read));
  TRY(const chat::CacheMark cache, read_cache_mark(block));
  return chat::Part{.content = chat::Text{.text = std::move(text), .document = std::move(document)},
                    .cache = cache};
}

// A tool's result is one text, in which no document can be cited.
enum class Citable : std::uint8_t { kNo, kYes };

Result<chat::Part> read_document(const JsonFields& block, Citable citable) {
  chat::DocumentInfo document;
  TRY(document.title, block.text("title"));
  if (citable == Citable::kYes || !block.json()["citations"]["enabled"].as_bool()) {
    TRY(const JsonFields citations, block.object("citations"));
    TRY(document.citations, read_flag(citations, "enabled"));
  }
  if (type_of(block) == "search_result") {
    TRY(document.source, read_name(block, "source"));
    return text_document(block, read_passages(block), std::move(document));
  }
  TRY(document.context, block.text("context"));
  TRY(const JsonFields source, read_required_object(block, "source"));
  if (type_of(source) == "text") {
    source.skip({"media_type"});
    return text_document(block, source.required_text("data"), std::move(document));
  }
  if (type_of(source) == "content") {
    return text_document(block, read_passages(source), std::move(document));
  }
  TRY(chat::Media media, read_source(block, MediaKind::kDocument));
  media.filename = document.title;
  media.document = std::move(document);
  return media_part(block, std::move(media));
}

// What a user or a tool can show to the model.
Result<chat::Part> read_plain_block(const JsonFields& block, Citable citable) {
  const std::string& type = type_of(block);
  if (type == "text") {
    return read_text_part(block);
  }
  if (type == "image") {
    return media_part(block, read_source(block, MediaKind::kImage));
  }
  if (type == "document" || type == "search_result") {
    return read_document(block, citable);
  }
  return unsupported_type(block, "text, image, document, search_result or tool_result");
}

// A client's tool search answers with references, which make the model see those tools.
Result<chat::Part> read_result_block(const JsonFields& block, chat::Role /*role*/) {
  if (type_of(block) != "tool_reference") {
    return read_plain_block(block, Citable::kNo);
  }
  TRY(const std::string name, read_name(block, "tool_name"));
  TRY(const chat::CacheMark cache, read_cache_mark(block));
  return chat::Part{.content = chat::Text{"The tool " + name + " is available."}, .cache = cache};
}

Result<chat::Part> read_tool_result(const JsonFields& block) {
  TRY(std::string call_id, read_name(block, "tool_use_id"));
  std::vector<chat::Part> output;
  if (block.json().has("content")) {
    TRY(output, read_content(block, "content", chat::Role::kUser, read_result_block));
  }
  chat::Part part = make_tool_result(std::move(call_id), std::move(output));
  TRY(std::get<chat::ToolResult>(part.content).is_error, read_flag(block, "is_error"));
  if (block.json().has("cache_control")) {
    TRY(part.cache, read_cache_mark(block));
  }
  return part;
}

Result<chat::Part> read_tool_use(const JsonFields& block) {
  if (block.json()["caller"]["type"].as_string() == "direct") {
    block.skip({"caller"});
  }
  chat::ToolCall call;
  TRY(call.id, read_name(block, "id"));
  TRY(call.name, read_name(block, "name"));
  TRY(const JsonFields input, read_required_object(block, "input"));
  TRY(const chat::CacheMark cache, read_cache_mark(block));
  const Json& broken = input.take_all()[kBrokenArguments];
  call.arguments = broken.is_string() ? broken.as_string() : input.json().dump();
  return chat::Part{.content = std::move(call), .cache = cache};
}

chat::ProviderState anthropic_state(std::string_view key, std::string value) {
  return {.origin = "anthropic", .data = Json::object({{key, std::move(value)}})};
}

Result<chat::Part> read_thinking_block(const JsonFields& block) {
  TRY(std::string text, block.text("thinking"));
  TRY(std::string signature, block.text("signature"));
  chat::Part part{.content = chat::Reasoning{std::move(text)}};
  if (!signature.empty() && signature != kUnsignedThinking) {
    part.state = anthropic_state("signature", std::move(signature));
  }
  return part;
}

Result<chat::Part> read_assistant_block(const JsonFields& block) {
  const std::string& type = type_of(block);
  if (type == "text") {
    block.skip({"parsed_output"});  // The SDK's copy of the text.
    TRY(chat::Part part, read_text_part(block));
    TRY_OK(read_block_citations(block, std::get<chat::Text>(part.content)));
    return part;
  }
  if (is_hosted_block(block.json())) {
    return read_hosted_block(block);
  }
  if (type == "tool_use") {
    return read_tool_use(block);
  }
  if (type == "thinking") {
    return read_thinking_block(block);
  }
  if (type == "redacted_thinking") {
    TRY(std::string data, read_name(block, "data"));
    return chat::Part{.content = chat::Reasoning{},
                      .state = anthropic_state("redacted", std::move(data))};
  }
  return unsupported_type(
      block, "text, tool_use, thinking, redacted_thinking, or the blocks of a search or a fetch");
}

Result<std::vector<chat::Part>> read_assistant_content(const JsonFields& message) {
  if (message.json()["content"].is_string()) {
    return read_content(message, "content", chat::Role::kAssistant, read_only_text);
  }
  TRY(const std::vector<JsonFields> blocks, as_parts(message, "content"));
  std::vector<chat::Part> parts;
  for (const JsonFields& block : blocks) {
    // The pipeline keeps the rounds that these blocks showed, and puts them back itself.
    if (shows_execution(block.json())) {
      std::ignore = block.take_all();
    } else {
      TRY(parts.emplace_back(), read_assistant_block(block));
    }
  }
  return parts;
}

Result<chat::Part> read_user_block(const JsonFields& block, chat::Role /*role*/) {
  if (type_of(block) == "container_upload") {
    return read_container_upload(block);
  }
  return type_of(block) == "tool_result" ? read_tool_result(block)
                                         : read_plain_block(block, Citable::kYes);
}

// Changes of the tools are read with the tools.
Result<std::vector<chat::Part>> read_system_content(const JsonFields& message) {
  if (!message.json()["content"].is_array() && message.json().has("content")) {
    return read_content(message, "content", chat::Role::kSystem, read_only_text);
  }
  TRY(const std::vector<JsonFields> blocks, message.objects("content"));
  std::vector<chat::Part> parts;
  for (const JsonFields& block : blocks) {
    if (!is_tool_change(block.json())) {
      TRY(parts.emplace_back(), read_only_text(block, chat::Role::kSystem));
    }
  }
  return parts;
}

Status read_system_message(const JsonFields& fields, bool has_later_user_message,
                           std::vector<chat::Message>& messages) {
  TRY(std::vector<chat::Part> parts, read_system_content(fields));
  TRY(const std::string end, read_enum(fields, "clear_at", {"never", "next_user_message"}));
  if (!parts.empty() && !(end == "next_user_message" && has_later_user_message)) {
    messages.push_back({.role = chat::Role::kSystem, .parts = std::move(parts)});
  }
  return {};
}

Status read_assistant_message(const JsonFields& fields, std::vector<chat::Message>& messages) {
  TRY(std::vector<chat::Part> parts, read_assistant_content(fields));
  append_to_assistant(messages, std::move(parts));
  note_executions(fields.json()["content"], messages.back().source);
  return {};
}

Status read_user_message(const JsonFields& fields, std::vector<chat::Message>& messages) {
  TRY(std::vector<chat::Part> parts,
      read_content(fields, "content", chat::Role::kUser, read_user_block));
  if (!ends_with_tool_result(messages)) {
    messages.push_back({.role = chat::Role::kUser});
  }
  std::ranges::move(parts, std::back_inserter(messages.back().parts));
  return {};
}

// Claude Code opens its prompt with a line for Anthropic's own accounts. It changes from call to
// call, so it would spoil every cache of the prompt.
bool is_billing_header(const chat::Part& part) {
  const std::string_view text = trim(part.as<chat::Text>()->text);
  return text.starts_with(kBillingHeader) && !text.contains('\n');
}

Status read_system_prompt(const JsonFields& body, ParsedChat& parsed) {
  if (!body.json().has("system") || body.json()["system"] == Json("")) {
    return {};
  }
  TRY(std::vector<chat::Part> parts,
      read_content(body, "system", chat::Role::kSystem, read_only_text));
  if (std::erase_if(parts, is_billing_header) > 0) {
    note_dropped("system.x-anthropic-billing-header", parsed.dropped);
  }
  if (!parts.empty()) {
    parsed.request.messages.push_back({.role = chat::Role::kSystem, .parts = std::move(parts)});
  }
  return {};
}

}  // namespace

Status read_anthropic_conversation(const JsonFields& body, const std::vector<JsonFields>& turns,
                                   ParsedChat& parsed) {
  std::vector<chat::Message>& messages = parsed.request.messages;
  TRY_OK(read_system_prompt(body, parsed));
  auto users_to_come = std::ranges::count_if(
      turns, [](const JsonFields& turn) { return turn.json()["role"].as_string() == "user"; });
  for (const JsonFields& turn : turns) {
    TRY(const std::string role, read_required_enum(turn, "role", {"user", "assistant", "system"}));
    if (role == "user") {
      --users_to_come;
      TRY_OK(read_user_message(turn, messages));
      TRY_OK(list_container_uploads(turn, parsed.request.sandbox));
    } else if (role == "assistant") {
      TRY_OK(read_assistant_message(turn, messages));
    } else {
      TRY_OK(read_system_message(turn, users_to_come > 0, messages));
    }
  }
  order_tool_results(messages);
  return check_tool_results(messages, "messages");
}

}  // namespace sandgate::api

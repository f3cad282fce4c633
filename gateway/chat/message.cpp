#include "gateway/chat/message.h"

#include <algorithm>

#include "gateway/chat/delta.h"

namespace sandgate::chat {
namespace {

// Enumerations are stored by number, so their order is part of the stored form.
template <typename Enum>
Json number_of(Enum value) {
  return static_cast<int>(value);
}

template <typename Enum>
Enum enum_from(const Json& number) {
  return static_cast<Enum>(number.as_int());
}

Json store(const std::string& text) { return text; }

Json store(const DocumentInfo& document) {
  return Json::object({{"title", document.title},
                       {"context", document.context},
                       {"source", document.source},
                       {"citations", document.citations}});
}

Json store(const Citation& citation) {
  return Json::object({{"begin", static_cast<std::int64_t>(citation.begin)},
                       {"end", static_cast<std::int64_t>(citation.end)},
                       {"url", citation.url},
                       {"title", citation.title},
                       {"quote", citation.quote},
                       {"native", citation.native}});
}

Json store(const WebPage& page) {
  return Json::object(
      {{"url", page.url}, {"title", page.title}, {"text", page.text}, {"age", page.age}});
}

Json store(const Media& media) {
  Json stored = Json::object({{"type", "media"},
                              {"kind", number_of(media.kind)},
                              {"mime", media.mime},
                              {"base64", media.base64},
                              {"url", media.url},
                              {"filename", media.filename},
                              {"detail", media.detail}});
  if (media.document != DocumentInfo{}) {
    stored.set("document", store(media.document));
  }
  if (!media.file_id.empty()) {
    stored.set("file_id", media.file_id);
  }
  return stored;
}

// An empty list is left out.
template <typename Item>
void store_list(const std::vector<Item>& items, std::string_view key, Json& stored) {
  for (const Item& item : items) {
    stored.slot(key).push(store(item));
  }
}

Json store(const Text& text) {
  Json stored = Json::object({{"type", "text"}, {"text", text.text}});
  store_list(text.citations, "citations", stored);
  if (text.document) {
    stored.set("document", store(*text.document));
  }
  return stored;
}

Json store(const Reasoning& reasoning) {
  return Json::object({{"type", "reasoning"}, {"text", reasoning.text}});
}

Json store(const Refusal& refusal) {
  return Json::object({{"type", "refusal"}, {"text", refusal.text}});
}

Json store(const ToolCall& call) {
  return Json::object(
      {{"type", "call"}, {"id", call.id}, {"name", call.name}, {"arguments", call.arguments}});
}

Json store(const ToolResult& result) {
  Json stored = Json::object({{"type", "result"},
                              {"call_id", result.call_id},
                              {"text", result.text},
                              {"is_error", result.is_error}});
  store_list(result.media, "media", stored);
  return stored;
}

Json store(const HostedCall& call) {
  Json stored = Json::object({{"type", "hosted_call"},
                              {"kind", number_of(call.kind)},
                              {"id", call.id},
                              {"url", call.url}});
  store_list(call.queries, "queries", stored);
  return stored;
}

Json store(const HostedResult& result) {
  Json stored = Json::object({{"type", "hosted_result"},
                              {"kind", number_of(result.kind)},
                              {"call_id", result.call_id},
                              {"error", result.error}});
  store_list(result.pages, "pages", stored);
  store_list(result.media, "media", stored);
  store_list(result.tool_names, "tool_names", stored);
  return stored;
}

Json store_part(const Part& part) {
  Json stored = std::visit([](const auto& content) { return store(content); }, part.content);
  if (!part.state.origin.empty()) {
    stored.set("origin", part.state.origin);
    stored.set("state", part.state.data);
  }
  if (part.cache != CacheMark::kNone) {
    stored.set("cache", number_of(part.cache));
  }
  return stored;
}

template <typename Item>
std::vector<Item> load_list(const Json& stored, Item (*load)(const Json&)) {
  std::vector<Item> items;
  for (const Json& item : stored.items()) {
    items.push_back(load(item));
  }
  return items;
}

std::string load_string(const Json& stored) { return stored.as_string(); }

DocumentInfo load_document(const Json& stored) {
  return {.title = stored["title"].as_string(),
          .context = stored["context"].as_string(),
          .source = stored["source"].as_string(),
          .citations = stored["citations"].as_bool()};
}

Citation load_citation(const Json& stored) {
  return {.begin = static_cast<std::size_t>(stored["begin"].as_int()),
          .end = static_cast<std::size_t>(stored["end"].as_int()),
          .url = stored["url"].as_string(),
          .title = stored["title"].as_string(),
          .quote = stored["quote"].as_string(),
          .native = stored["native"]};
}

WebPage load_page(const Json& stored) {
  return {.url = stored["url"].as_string(),
          .title = stored["title"].as_string(),
          .text = stored["text"].as_string(),
          .age = stored["age"].as_string()};
}

Text load_text(const Json& stored) {
  Text text{.text = stored["text"].as_string(),
            .citations = load_list(stored["citations"], load_citation)};
  if (stored.has("document")) {
    text.document = load_document(stored["document"]);
  }
  return text;
}

Media load_media(const Json& stored) {
  return {.kind = enum_from<Media::Kind>(stored["kind"]),
          .mime = stored["mime"].as_string(),
          .base64 = stored["base64"].as_string(),
          .url = stored["url"].as_string(),
          .filename = stored["filename"].as_string(),
          .detail = stored["detail"].as_string(),
          .document = load_document(stored["document"]),
          .file_id = stored["file_id"].as_string()};
}

ToolResult load_result(const Json& stored) {
  return {.call_id = stored["call_id"].as_string(),
          .text = stored["text"].as_string(),
          .media = load_list(stored["media"], load_media),
          .is_error = stored["is_error"].as_bool()};
}

HostedCall load_hosted_call(const Json& stored) {
  return {.kind = enum_from<HostedKind>(stored["kind"]),
          .id = stored["id"].as_string(),
          .queries = load_list(stored["queries"], load_string),
          .url = stored["url"].as_string()};
}

HostedResult load_hosted_result(const Json& stored) {
  return {.kind = enum_from<HostedKind>(stored["kind"]),
          .call_id = stored["call_id"].as_string(),
          .pages = load_list(stored["pages"], load_page),
          .media = load_list(stored["media"], load_media),
          .tool_names = load_list(stored["tool_names"], load_string),
          .error = stored["error"].as_string()};
}

Part load_part(const Json& stored) {
  Part part{.state = {.origin = stored["origin"].as_string(), .data = stored["state"]},
            .cache = enum_from<CacheMark>(stored["cache"])};
  const std::string& type = stored["type"].as_string();
  const std::string& text = stored["text"].as_string();
  if (type == "reasoning") {
    part.content = Reasoning{text};
  } else if (type == "refusal") {
    part.content = Refusal{text};
  } else if (type == "media") {
    part.content = load_media(stored);
  } else if (type == "call") {
    part.content = ToolCall{.id = stored["id"].as_string(),
                            .name = stored["name"].as_string(),
                            .arguments = stored["arguments"].as_string()};
  } else if (type == "result") {
    part.content = load_result(stored);
  } else if (type == "hosted_call") {
    part.content = load_hosted_call(stored);
  } else if (type == "hosted_result") {
    part.content = load_hosted_result(stored);
  } else {
    part.content = load_text(stored);
  }
  return part;
}

template <typename Content>
void extend_or_begin(std::vector<Part>& parts, const std::string& text) {
  if (parts.empty() || parts.back().as<Content>() == nullptr ||
      !parts.back().state.origin.empty()) {
    parts.push_back({Content{}});
  }
  std::get<Content>(parts.back().content).text += text;
}

void extend_call(std::vector<Part>& parts, const ToolCallDelta& delta) {
  int index = 0;
  for (Part& part : parts) {
    auto* call = std::get_if<ToolCall>(&part.content);
    if (call != nullptr && index++ == delta.index) {
      call->arguments += delta.arguments;
      return;
    }
  }
}

// The part may have begun with the text of an earlier round, so the passage is placed from its end.
void cite(std::vector<Part>& parts, const CitationDelta& delta) {
  const auto last = std::find_if(parts.rbegin(), parts.rend(),
                                 [](const Part& part) { return part.as<Text>() != nullptr; });
  if (last == parts.rend() || last->as<Text>()->text.size() < delta.part_bytes) {
    return;
  }
  auto& text = std::get<Text>(last->content);
  Citation& citation = text.citations.emplace_back(delta.citation);
  citation.begin += text.text.size() - delta.part_bytes;
  citation.end += text.text.size() - delta.part_bytes;
}

}  // namespace

Message text_message(Role role, std::string text) {
  Message message{.role = role};
  message.parts.push_back({Text{std::move(text)}});
  return message;
}

std::string text_of(const Message& message) {
  std::string result;
  for (const Part& part : message.parts) {
    if (const auto* text = part.as<Text>()) {
      result += text->text;
    }
  }
  return result;
}

std::string_view first_user_text(const std::vector<Message>& messages) {
  for (const Message& message : messages) {
    for (const Part& part : message.parts) {
      if (const auto* text = part.as<Text>(); text != nullptr && message.role == Role::kUser) {
        return text->text;
      }
    }
  }
  return {};
}

std::vector<const ToolCall*> tool_calls_of(const Message& message) {
  std::vector<const ToolCall*> calls;
  for (const Part& part : message.parts) {
    if (const auto* call = part.as<ToolCall>()) {
      calls.push_back(call);
    }
  }
  return calls;
}

Json to_stored(const std::vector<Message>& messages) {
  Json stored = Json::array();
  for (const Message& message : messages) {
    Json parts = Json::array();
    for (const Part& part : message.parts) {
      parts.push(store_part(part));
    }
    Json item = Json::object(
        {{"role", number_of(message.role)}, {"name", message.name}, {"parts", std::move(parts)}});
    if (!message.source.id.empty() || !message.source.workspace.empty()) {
      item.set("source_id", message.source.id);
      item.set("source_workspace", message.source.workspace);
    }
    for (const ShownRun& run : message.source.runs) {
      item.slot("source_runs").push(Json::array({run.call.name, run.call.arguments, run.output}));
    }
    stored.push(std::move(item));
  }
  return stored;
}

std::vector<Message> messages_from_stored(const Json& stored) {
  std::vector<Message> messages;
  for (const Json& item : stored.items()) {
    Message message{
        .role = enum_from<Role>(item["role"]),
        .name = item["name"].as_string(),
        .source = {item["source_id"].as_string(), item["source_workspace"].as_string()}};
    for (const Json& run : item["source_runs"].items()) {
      message.source.runs.push_back(
          {.call = {.name = run.at(0).as_string(), .arguments = run.at(1).as_string()},
           .output = run.at(2).as_string()});
    }
    for (const Json& part : item["parts"].items()) {
      message.parts.push_back(load_part(part));
    }
    messages.push_back(std::move(message));
  }
  return messages;
}

void Choice::add(const Delta& delta) {
  std::vector<Part>& parts = message.parts;
  if (const auto* text = delta.as<TextDelta>()) {
    extend_or_begin<Text>(parts, text->text);
    for (const Json& entry : text->logprobs.items()) {
      logprobs.push(entry);
    }
  } else if (const auto* reasoning = delta.as<ReasoningDelta>()) {
    extend_or_begin<Reasoning>(parts, reasoning->text);
  } else if (const auto* refusal = delta.as<RefusalDelta>()) {
    extend_or_begin<Refusal>(parts, refusal->text);
  } else if (const auto* start = delta.as<ToolCallStart>()) {
    parts.push_back({ToolCall{.id = start->id, .name = start->name}});
  } else if (const auto* arguments = delta.as<ToolCallDelta>()) {
    extend_call(parts, *arguments);
  } else if (const auto* state = delta.as<StateDelta>(); state != nullptr && !parts.empty()) {
    parts.back().state = state->state;
  } else if (const auto* cited = delta.as<CitationDelta>()) {
    cite(parts, *cited);
  } else if (const auto* call = delta.as<HostedCall>()) {
    parts.push_back({*call});
  } else if (const auto* result = delta.as<HostedResult>()) {
    parts.push_back({*result});
  } else if (const auto* end = delta.as<Finish>()) {
    finish = *end;
  }
}

}  // namespace sandgate::chat

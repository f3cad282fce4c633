// The reply of POST /v1/chat/completions.
#include "gateway/api/dialect/reply.h"

#include <set>
#include <utility>

#include "common/crypto.h"
#include "gateway/api/dialect/citations.h"
#include "gateway/api/dialect/tools.h"
#include "gateway/api/dialect/usage.h"
#include "gateway/http/errors.h"

namespace sandgate::api {
namespace {

const char* finish_name(chat::FinishReason reason) {
  switch (reason) {
    case chat::FinishReason::kLength:
      return "length";
    case chat::FinishReason::kToolCalls:
      return "tool_calls";
    case chat::FinishReason::kContentFilter:
      return "content_filter";
    case chat::FinishReason::kStop:
      break;
  }
  return "stop";
}

Json logprobs_json(const Json& entries) {
  return entries.size() == 0 ? Json() : Json::object({{"content", entries}, {"refusal", nullptr}});
}

// `custom_tools` has only those: in this dialect, every other tool is a function.
Json call_json(const chat::ToolCall& call, const ClientTools& custom_tools) {
  const bool is_custom = custom_tools.contains(call.name);
  const char* type = is_custom ? "custom" : "function";
  Json details = Json::object({{"name", call.name}});
  details.set(is_custom ? "input" : "arguments",
              is_custom ? custom_input(call.arguments) : call.arguments);
  return Json::object({{"id", call.id}, {"type", type}, {type, std::move(details)}});
}

// Null if there are none. Their places are in the whole content, which joins all text parts.
Json annotations_json(const chat::Message& message) {
  Json annotations;
  std::int64_t characters_before = 0;
  for (const chat::Part& part : message.parts) {
    if (const auto* text = part.as<chat::Text>()) {
      for (const chat::Citation& citation : text->citations) {
        if (!citation.url.empty()) {
          annotations.push(Json::object(
              {{"type", "url_citation"},
               {"url_citation", url_citation_json(citation, text->text, characters_before)}}));
        }
      }
      characters_before += count_characters(text->text);
    }
  }
  return annotations;
}

Json message_json(const chat::Message& message, const ClientTools& custom_tools) {
  std::string reasoning;
  std::string refusal;
  Json calls;
  for (const chat::Part& part : message.parts) {
    if (const auto* thought = part.as<chat::Reasoning>()) {
      reasoning += thought->text;
    } else if (const auto* refused = part.as<chat::Refusal>()) {
      refusal += refused->text;
    } else if (const auto* call = part.as<chat::ToolCall>()) {
      calls.push(call_json(*call, custom_tools));
    }
  }
  std::string text = chat::text_of(message);
  const bool has_no_content = text.empty() && (!calls.is_null() || !refusal.empty());
  Json json = Json::object({{"role", "assistant"},
                            {"content", has_no_content ? Json() : Json(std::move(text))},
                            {"refusal", text_or_null(refusal)}});
  if (!reasoning.empty()) {
    json.set("reasoning_content", std::move(reasoning));
  }
  if (Json annotations = annotations_json(message); !annotations.is_null()) {
    json.set("annotations", std::move(annotations));
  }
  if (!calls.is_null()) {
    json.set("tool_calls", std::move(calls));
  }
  return json;
}

Json text_delta(std::string_view key, const std::string& text) {
  return text.empty() ? Json() : Json::object({{key, text}});
}

Json call_delta(int index, Json call) {
  call.set("index", index);
  Json delta;
  delta.slot("tool_calls").push(std::move(call));
  return delta;
}

// Null for what the format does not show.
Json delta_json(const chat::Delta& delta, const ClientTools& custom_tools) {
  if (const auto* text = delta.as<chat::TextDelta>()) {
    return text->logprobs.size() > 0 ? Json::object({{"content", text->text}})
                                     : text_delta("content", text->text);
  }
  if (const auto* reasoning = delta.as<chat::ReasoningDelta>()) {
    return text_delta("reasoning_content", reasoning->text);
  }
  if (const auto* refusal = delta.as<chat::RefusalDelta>()) {
    return text_delta("refusal", refusal->text);
  }
  if (const auto* start = delta.as<chat::ToolCallStart>()) {
    return call_delta(start->index,
                      call_json({.id = start->id, .name = start->name}, custom_tools));
  }
  if (const auto* piece = delta.as<chat::ToolCallDelta>()) {
    return call_delta(
        piece->index,
        Json::object({{"function", Json::object({{"arguments", piece->arguments}})}}));
  }
  return {};
}

class ChatReply : public Reply {
 public:
  ChatReply(http::Exchange& exchange, const ParsedChat& parsed)
      : exchange_(exchange),
        custom_tools_(parsed.client_tools),
        stream_(parsed.request.stream),
        usage_chunk_(parsed.usage_chunk),
        choices_(parsed.request.choices) {}

  void begin(const pipeline::Started& started) override {
    model_ = started.route.model;
    for (int index = 0; stream_ && index < choices_; ++index) {
      write(chunk(index, Json::object({{"role", "assistant"}, {"content", ""}})));
    }
  }

  void add(const pipeline::Event& event) override {
    if (const auto* delta = event.as<chat::Delta>()) {
      const auto* cited = delta->as<chat::CitationDelta>();
      if (cited != nullptr && cited->citation.url.empty()) {
        add_dropped("citations");
      }
      write_delta(*delta);
      return;
    }
    if (!stream_) {
      return;
    }
    // The empty delta keeps `chunk.choices[0].delta` valid for clients that know nothing of this.
    Json news = chunk(0, Json::object());
    news.set("sandgate", progress_json(event));
    write(news);
  }

  void finish(const pipeline::Outcome& outcome) override {
    model_ = outcome.route.model;
    if (stream_) {
      end_stream(outcome);
    } else {
      send_whole(outcome);
    }
  }

  void fail(const pipeline::Outcome& outcome) override {
    Json body = http::openai_error(outcome.status.error());
    add_totals(body, outcome);
    write(body);
  }

 private:
  void add_totals(Json& body, const pipeline::Outcome& outcome) const {
    body.set("service_tier", service_tier_json(outcome.usage));
    body.set("usage", chat_usage_json(outcome));
    body.set("sandgate", extension(outcome));
  }

  [[nodiscard]] Json envelope(const char* object) const {
    return Json::object({{"id", id_},
                         {"object", object},
                         {"created", created_},
                         {"model", model_},
                         {"choices", Json::array()}});
  }

  [[nodiscard]] Json chunk(int index, Json delta, Json logprobs = {}, Json finish = {}) const {
    Json body = envelope("chat.completion.chunk");
    body.slot("choices").push(Json::object({{"index", index},
                                            {"delta", std::move(delta)},
                                            {"logprobs", std::move(logprobs)},
                                            {"finish_reason", std::move(finish)}}));
    return body;
  }

  void write(const Json& body) { exchange_.write_event({}, body); }

  // A custom tool's input can be taken out of its JSON only once that is whole.
  bool is_custom_input(const chat::Delta& delta) {
    const auto* start = delta.as<chat::ToolCallStart>();
    if (start != nullptr && custom_tools_.contains(start->name)) {
      custom_calls_.emplace(delta.choice, start->index);
    }
    const auto* piece = delta.as<chat::ToolCallDelta>();
    return piece != nullptr && custom_calls_.contains({delta.choice, piece->index});
  }

  void write_withheld(int choice, const chat::Message& message) {
    int index = 0;
    for (const chat::ToolCall* call : chat::tool_calls_of(message)) {
      if (custom_tools_.contains(call->name)) {
        const Json input = Json::object({{"input", custom_input(call->arguments)}});
        write(chunk(choice, call_delta(index, Json::object({{"custom", input}}))));
      }
      ++index;
    }
    if (Json annotations = annotations_json(message); !annotations.is_null()) {
      write(chunk(choice, Json::object({{"annotations", std::move(annotations)}})));
    }
  }

  void write_delta(const chat::Delta& delta) {
    if (!stream_ || is_custom_input(delta)) {
      return;
    }
    Json shown = delta_json(delta, custom_tools_);
    if (shown.is_null()) {
      return;
    }
    const auto* text = delta.as<chat::TextDelta>();
    write(chunk(delta.choice, std::move(shown),
                text != nullptr ? logprobs_json(text->logprobs) : Json()));
  }

  // A chunk without choices breaks clients that did not ask for one, so they get the totals on
  // the last finish reason.
  void end_stream(const pipeline::Outcome& outcome) {
    if (!outcome.sealed_turn.empty()) {
      write(chunk(0, Json::object({{"encrypted_content", outcome.sealed_turn}})));
    }
    int index = 0;
    for (const chat::Choice& choice : outcome.choices) {
      write_withheld(index, choice.message);
      Json body = chunk(index++, Json::object(), {}, finish_name(choice.finish.reason));
      if (!usage_chunk_ && &choice == &outcome.choices.back()) {
        add_totals(body, outcome);
      }
      write(body);
    }
    if (usage_chunk_) {
      Json body = envelope("chat.completion.chunk");
      add_totals(body, outcome);
      write(body);
    }
    exchange_.write("data: [DONE]\n\n");
  }

  void send_whole(const pipeline::Outcome& outcome) {
    Json body = envelope("chat.completion");
    Json& choices = body.slot("choices");
    for (const chat::Choice& choice : outcome.choices) {
      choices.push(Json::object({{"index", choices.size()},
                                 {"message", message_json(choice.message, custom_tools_)},
                                 {"logprobs", logprobs_json(choice.logprobs)},
                                 {"finish_reason", finish_name(choice.finish.reason)}}));
    }
    if (!outcome.sealed_turn.empty()) {
      choices.edit_items().front().slot("message").set("encrypted_content", outcome.sealed_turn);
    }
    add_totals(body, outcome);
    exchange_.send_json(body);
  }

  http::Exchange& exchange_;
  ClientTools custom_tools_;
  std::set<std::pair<int, int>> custom_calls_;  // The choice and the index of each.
  bool stream_;
  bool usage_chunk_;
  int choices_;
  std::string id_ = new_id("chatcmpl");
  std::int64_t created_ = system_clock().now() / kSecond;
  std::string model_;
};

}  // namespace

Json chat_usage_json(const pipeline::Outcome& outcome) {
  const TokenUsage& usage = outcome.usage;
  Json json = Json::object({
      {"prompt_tokens", usage.total_input()},
      {"completion_tokens", usage.output},
      {"total_tokens", usage.total_input() + usage.output},
      {"prompt_tokens_details",
       Json::object({{"cached_tokens", usage.cache_read},
                     {"cache_write_tokens", usage.cache_write + usage.cache_write_1h}})},
      {"completion_tokens_details", Json::object({{"reasoning_tokens", usage.reasoning}})},
      {"cost", cost_json(outcome.cost)},
  });
  if (usage.web_searches > 0) {
    json.slot("server_tool_use").set("web_search_requests", usage.web_searches);
  }
  return json;
}

std::unique_ptr<Reply> make_chat_reply(http::Exchange& exchange, const ParsedChat& parsed) {
  return std::make_unique<ChatReply>(exchange, parsed);
}

}  // namespace sandgate::api

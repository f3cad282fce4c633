// The results of the client's tools, and their place in the conversation.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "common/text.h"
#include "gateway/api/dialect/fields.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMaxQuotedIdBytes = 80;

Failure refuse_call(std::string_view field, std::string_view problem, std::string_view id) {
  return invalid_field(field, fmt::format("{}: \"{}\"", problem, utf8_head(id, kMaxQuotedIdBytes)));
}

// A result is one text, so what is known of a document in it goes before the document.
std::string with_heading(const chat::Text& text) {
  if (!text.document) {
    return text.text;
  }
  const chat::DocumentInfo& document = *text.document;
  std::vector<std::string> lines = {document.title, document.source, document.context, text.text};
  std::erase(lines, "");
  return join(lines, "\n\n");
}

class ResultOrderer {
 public:
  void add(chat::Message message) {
    if (message.role == chat::Role::kAssistant) {
      last_answer_ = turns_.size();
      for (const chat::ToolCall* call : chat::tool_calls_of(message)) {
        Calls& calls = calls_[call->id];
        calls = {.turn = last_answer_, .open = calls.turn == last_answer_ ? calls.open + 1 : 1};
      }
      turns_.push_back({.message = std::move(message)});
      return;
    }
    bool had_results = false;
    for (chat::Part& part : std::exchange(message.parts, {})) {
      if (part.as<chat::ToolResult>() == nullptr) {
        message.parts.push_back(std::move(part));
      } else {
        had_results = true;
        place(std::move(part), message.parts);
      }
    }
    if (had_results && !turns_.back().results.empty()) {
      std::ranges::move(message.parts, std::back_inserter(turns_.back().remarks));
    } else if (!had_results || !message.parts.empty()) {
      turns_.push_back({.message = std::move(message)});
    }
  }

  std::vector<chat::Message> take() {
    std::vector<chat::Message> messages;
    for (Turn& turn : turns_) {
      if (turn.message) {
        messages.push_back(std::move(*turn.message));
      }
      if (!turn.results.empty()) {
        std::ranges::move(turn.remarks, std::back_inserter(turn.results));
        messages.push_back({.role = chat::Role::kUser, .parts = std::move(turn.results)});
      }
    }
    return messages;
  }

 private:
  struct Turn {
    std::optional<chat::Message> message;  // The first turn has none: it stands for stored ones.
    std::vector<chat::Part> results;       // Of its calls.
    std::vector<chat::Part> remarks;       // They came in one message with the results.
  };

  // The latest with one id. Some servers give all calls of a turn the same.
  struct Calls {
    std::size_t turn = 0;
    std::size_t open = 1;
    std::size_t last_result = 0;
  };

  void place(chat::Part part, std::vector<chat::Part>& remarks) {
    auto& result = std::get<chat::ToolResult>(part.content);
    Calls& calls = calls_[result.call_id];
    std::vector<chat::Part>& results = turns_[calls.turn].results;
    if (calls.open > 0) {
      --calls.open;
      calls.last_result = results.size();
      results.push_back(std::move(part));
    } else if (calls.turn == last_answer_) {
      auto& first = std::get<chat::ToolResult>(results[calls.last_result].content);
      first.text += "\n" + result.text;
      first.is_error = first.is_error || result.is_error;
      std::ranges::move(result.media, std::back_inserter(first.media));
    } else {
      // The model has answered the first result, which must therefore stay as it was.
      remarks.push_back({.content = chat::Text{fmt::format("More output of the tool call {}:\n{}",
                                                           result.call_id, result.text)},
                         .cache = part.cache});
      for (chat::Media& media : result.media) {
        remarks.push_back({.content = std::move(media)});
      }
    }
  }

  std::vector<Turn> turns_ = std::vector<Turn>(1);
  std::map<std::string, Calls> calls_;
  std::size_t last_answer_ = 0;
};

}  // namespace

chat::Part make_tool_result(std::string call_id, std::vector<chat::Part> output) {
  chat::ToolResult result{.call_id = std::move(call_id)};
  chat::CacheMark cache = chat::CacheMark::kNone;
  for (chat::Part& part : output) {
    if (const auto* text = part.as<chat::Text>()) {
      result.text += result.text.empty() ? "" : "\n";
      result.text += with_heading(*text);
    } else if (auto* media = std::get_if<chat::Media>(&part.content)) {
      result.media.push_back(std::move(*media));
    }
    cache = part.cache == chat::CacheMark::kNone ? cache : part.cache;
  }
  return {.content = std::move(result), .cache = cache};
}

bool ends_with_tool_result(const std::vector<chat::Message>& messages) {
  return !messages.empty() && !messages.back().parts.empty() &&
         messages.back().parts.back().as<chat::ToolResult>() != nullptr;
}

void append_tool_result(std::vector<chat::Message>& messages, chat::Part result) {
  if (!ends_with_tool_result(messages)) {
    messages.push_back({.role = chat::Role::kUser});
  }
  messages.back().parts.push_back(std::move(result));
}

void order_tool_results(std::vector<chat::Message>& messages) {
  ResultOrderer orderer;
  for (chat::Message& message : messages) {
    orderer.add(std::move(message));
  }
  messages = orderer.take();
}

Status check_tool_results(const std::vector<chat::Message>& messages, std::string_view field) {
  constexpr std::string_view kUnanswered = "lacks a result right after this tool call";
  // Some servers give all calls of a turn the same id.
  std::multiset<std::string_view> awaited;
  for (const chat::Message& message : messages) {
    const bool is_assistant = message.role == chat::Role::kAssistant;
    if (is_assistant && !awaited.empty()) {
      return refuse_call(field, kUnanswered, *awaited.begin());
    }
    for (const chat::Part& part : message.parts) {
      if (const auto* call = part.as<chat::ToolCall>()) {
        awaited.insert(call->id);
      } else if (const auto* result = part.as<chat::ToolResult>()) {
        const auto answered = awaited.find(result->call_id);
        if (answered == awaited.end()) {
          return refuse_call(field, "has a result that answers no open tool call", result->call_id);
        }
        awaited.erase(answered);
      } else if (!is_assistant && !awaited.empty()) {
        return refuse_call(field, kUnanswered, *awaited.begin());
      }
    }
  }
  if (!awaited.empty()) {
    return refuse_call(field, kUnanswered, *awaited.begin());
  }
  return {};
}

}  // namespace sandgate::api

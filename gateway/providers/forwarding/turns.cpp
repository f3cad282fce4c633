#include "gateway/providers/forwarding/turns.h"

#include <algorithm>
#include <span>

namespace sandgate::forwarding {
namespace {

bool is_text_part(JsonView part) {
  return part["type"].is_any({"text", "input_text", "output_text"});
}

JsonView first_text_in(JsonView content) {
  for (const JsonView part : content) {
    if (is_text_part(part)) {
      return part["text"];
    }
  }
  return content.is_string() ? content : JsonView();
}

std::string joined_text_of(JsonView content) {
  std::string text = content.text();
  for (const JsonView part : content) {
    if (is_text_part(part)) {
      part["text"].append_text(text);
    }
  }
  return text;
}

// In Responses, an answer is several items, most of which have no role.
bool is_part_of_answer(JsonView turn) {
  const std::string type = turn["type"].text();
  return turn["role"].is("assistant") || type == "reasoning" || type.ends_with("_call");
}

JsonView first_call_id_in(JsonView turn) {
  for (const JsonView part : turn["content"]) {
    if (part["type"].is("tool_use")) {
      return part["id"];
    }
  }
  return turn.has("call_id") ? turn["call_id"] : turn["tool_calls"].front()["id"];
}

}  // namespace

std::string opening_of(const NativeRequest& request) {
  for (const JsonView turn : request.turns()) {
    if (const JsonView text = first_text_in(turn["content"]);
        turn["role"].is("user") && text.exists()) {
      return text.text();
    }
  }
  return request.turns().text();
}

std::string system_text_of(const NativeRequest& request) {
  const bool is_messages = request.dialect == Dialect::kMessages;
  std::string text = joined_text_of(request.root[is_messages ? "system" : "instructions"]);
  for (const JsonView turn : request.turns()) {
    if (text.empty() && turn["role"].is_any({"system", "developer"})) {
      text = joined_text_of(turn["content"]);
    }
  }
  return text;
}

std::vector<std::string> last_user_turns(const NativeRequest& request, std::size_t count) {
  if (request.turns().is_string()) {
    return {request.turns().text()};
  }
  std::vector<JsonView> contents;
  for (const JsonView turn : request.turns()) {
    if (turn["role"].is("user") && first_text_in(turn["content"]).exists()) {
      contents.push_back(turn["content"]);
    }
  }
  std::vector<std::string> texts;
  for (const JsonView content : std::span(contents).last(std::min(count, contents.size()))) {
    texts.push_back(joined_text_of(content));
  }
  return texts;
}

std::vector<std::string> names_of_client_tools(const NativeRequest& request) {
  std::vector<std::string> names;
  for (const JsonView tool : request.client_tools) {
    const JsonView named = tool.has("function") ? tool["function"] : tool;
    names.push_back(named[named.has("name") ? "name" : "type"].text());
  }
  return names;
}

bool ends_in_answer(const NativeRequest& request) {
  JsonView last;
  for (const JsonView turn : request.turns()) {
    last = turn;
  }
  return last["role"].is("assistant");
}

bool ends_in_tool_results(const NativeRequest& request) {
  JsonView last;
  for (const JsonView turn : request.turns()) {
    last = turn["role"].is_any({"system", "developer"}) ? last : turn;
  }
  return last["role"].is("tool") || last["type"].text().ends_with("_output") ||
         last["content"].front()["type"].is("tool_result");
}

std::optional<AnswerGist> last_answer_of(const NativeRequest& request) {
  std::vector<JsonView> pieces;
  bool is_in_answer = false;
  for (const JsonView turn : request.turns()) {
    const bool continues = is_in_answer;
    is_in_answer = is_part_of_answer(turn);
    if (is_in_answer) {
      pieces.resize(continues ? pieces.size() : 0);
      pieces.push_back(turn);
    }
  }
  if (pieces.empty()) {
    return std::nullopt;
  }
  AnswerGist gist;
  for (const JsonView piece : pieces) {
    gist.text += joined_text_of(piece["content"]);
    if (gist.first_call_id.empty()) {
      gist.first_call_id = first_call_id_in(piece).text();
    }
  }
  return gist;
}

}  // namespace sandgate::forwarding

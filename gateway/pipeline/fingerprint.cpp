#include "gateway/pipeline/fingerprint.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/text.h"

namespace sandgate::pipeline {
namespace {

// Shorter answers, such as "Done.", are often the same for different people.
constexpr std::size_t kDistinctiveAnswerBytes = 200;
// Shorter ids, such as "call_0", are counters and not unique.
constexpr std::size_t kShortestUniqueId = 12;

// Some models number their calls within a conversation, as in "functions.clock:1".
bool is_unique_id(std::string_view id) {
  const std::size_t last_non_digit = id.find_last_not_of("0123456789");
  const bool is_numbered = last_non_digit != std::string_view::npos && id[last_non_digit] == ':';
  return id.size() >= kShortestUniqueId && !is_numbered;
}

void sort_members(Json& value) {
  if (value.is_object()) {
    std::ranges::sort(value.edit_members(), {}, &JsonMember::key);
    for (JsonMember& member : value.edit_members()) {
      sort_members(member.value);
    }
  } else if (value.is_array()) {
    std::ranges::for_each(value.edit_items(), sort_members);
  }
}

// Clients parse the arguments and write them out again in their own way.
std::string identity_of(const chat::ToolCall& call) {
  Json arguments = Json::parse(call.arguments).value_or(Json::object());
  sort_members(arguments);
  return Json::array({call.id, call.name, arguments}).dump();
}

// Clients trim the pieces of an answer, or join them in their own way.
std::string without_spaces(std::string text) {
  std::erase_if(text, [](char byte) { return byte == ' ' || byte == '\n' || byte == '\r'; });
  return text;
}

}  // namespace

Fingerprinter::Fingerprinter(const std::string& workspace, const std::string& end_user)
    : text_(workspace + '\0'), speakers_(blake2b(end_user)) {}

void Fingerprinter::add(const chat::Message& message) {
  const std::string text = chat::text_of(message);
  if (message.role == chat::Role::kSystem) {
    instructions_ = blake2b(instructions_ + text);
    return;
  }
  if (message.role == chat::Role::kAssistant) {
    answer_bytes_ += trim(text).size();
  } else if (!message.name.empty()) {
    speakers_ = blake2b(speakers_ + message.name);
  }
  text_ += message.role == chat::Role::kUser ? 'u' : 'a';
  text_ += trim(text);
  for (const chat::Part& part : message.parts) {
    if (const auto* call = part.as<chat::ToolCall>()) {
      text_ += identity_of(*call);
    } else if (const auto* result = part.as<chat::ToolResult>()) {
      text_ += result->text;
    } else if (const auto* media = part.as<chat::Media>()) {
      text_.append(media->url).append(media->base64);
    }
  }
  text_ = blake2b(text_);
}

AnswerKeys Fingerprinter::of_answer(const chat::Message& answer) const {
  std::string calls;
  bool ids_are_unique = true;
  for (const chat::ToolCall* call : chat::tool_calls_of(answer)) {
    ids_are_unique = ids_are_unique && is_unique_id(call->id);
    calls += identity_of(*call);
  }
  AnswerKeys keys{.same_instructions = "same/" + of_everything()};
  if (!calls.empty() && ids_are_unique) {
    keys.calls = keys.fingerprint = keys.digest = blake2b(calls);
    return keys;
  }
  keys.fingerprint = text_;
  const std::string content = without_spaces(chat::text_of(answer)) + calls;
  keys.digest = blake2b(content);
  if (content.empty()) {
    keys.same_instructions.clear();  // Any request that fails early leaves its client this answer.
  } else if (answer_bytes_ >= kDistinctiveAnswerBytes) {
    keys.any_instructions = "any/" + text_ + speakers_;
  }
  return keys;
}

std::string Fingerprinter::of_everything() const { return text_ + speakers_ + instructions_; }

std::vector<std::string> AnswerKeys::text_aliases() const {
  std::vector<std::string> aliases = {same_instructions, any_instructions};
  std::erase(aliases, "");
  return aliases;
}

std::string key_of_id(const std::string& id) { return is_unique_id(id) ? "id/" + id : ""; }

std::string key_of_gist(const std::string& opening, const std::string& answer) {
  constexpr std::size_t kTellingBytes = 4096;
  return "gist/" + blake2b(std::string(trim(opening).substr(0, kTellingBytes)) + '\0' +
                           without_spaces(answer));
}

}  // namespace sandgate::pipeline

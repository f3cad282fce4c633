#include "gateway/providers/encoding/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/providers/encoding/hosted_history.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {
namespace {

using chat::Part;
using chat::Role;

constexpr std::size_t kMaxPlainId = 40;
constexpr std::size_t kHashedIdLetters = 24;
constexpr std::string_view kPlainLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

// Providers refuse an empty turn.
constexpr std::string_view kEmptyTurn = "(empty)";
constexpr std::string_view kNoResult = "The call was interrupted and has no result.";

bool says_something(const Part* part) {
  const std::string* text = spoken_text(*part);
  return text != nullptr ? !is_blank(*text) : part->as<chat::Reasoning>() == nullptr;
}

bool says_something(const Turn& turn) {
  return std::any_of(turn.parts.begin(), turn.parts.end(),
                     [](const Part* part) { return says_something(part); });
}

// Such as ` title="Report" context="A draft"`.
std::string attributes_of(const chat::DocumentInfo& document) {
  Json given;
  set_if_given(given, "title", document.title);
  set_if_given(given, "source", document.source);
  set_if_given(given, "context", document.context);
  std::string attributes;
  for (const JsonMember& member : given.members()) {
    attributes += fmt::format(" {}={}", member.key, member.value.dump());
  }
  return attributes;
}

}  // namespace

class History::Builder {
 public:
  Builder(History& history, const chat::Request& request, Rules rules)
      : history_(history),
        turns_(history.turns_),
        rules_(rules),
        hosted_(request, rules.hosted_origin) {}

  void add(const chat::Message& message) {
    if (message.role == Role::kAssistant) {
      add_assistant(message);
    } else if (message.role == Role::kUser) {
      add_user(message);
    } else {
      add_system(message);
    }
  }

  void finish() {
    drop_silent_answer();
    if (last_has_calls()) {
      open_user_turn();
    }
    if (turns_.empty()) {  // Only system text, which has to serve as the question.
      open_user_turn().parts = std::exchange(history_.system_, {});
    }
    for (Turn& turn : turns_) {
      complete(turn);
    }
    if (rules_.alternates) {
      fold_late_system();
    } else if (rules_.has_one_system_message) {
      for (Turn& turn : std::span(turns_).subspan(1)) {
        if (turn.role == Role::kSystem) {
          give_to_user(turn);
        }
      }
    }
  }

 private:
  const Part* make(Part part) { return &history_.made_parts_.emplace_back(std::move(part)); }
  const Part* make_text(std::string text, chat::CacheMark cache = chat::CacheMark::kNone) {
    return make({.content = chat::Text{std::move(text)}, .cache = cache});
  }

  [[nodiscard]] bool last_is(Role role) const {
    return !turns_.empty() && turns_.back().role == role;
  }

  [[nodiscard]] bool last_has_calls() const {
    return !turns_.empty() && !turns_.back().calls.empty();
  }

  void add_part(const Part& part, std::vector<const Part*>& parts) {
    const auto* media = part.as<chat::Media>();
    const std::string* text = spoken_text(part);
    if (media != nullptr && media->mime.starts_with("text/") && !media->base64.empty()) {
      // No provider takes text as a file in the way that the others do.
      parts.push_back(
          make_text(fmt::format("<document name={}>\n{}\n</document>", Json(media->filename).dump(),
                                from_base64(media->base64).value_or("")),
                    part.cache));
    } else if (const chat::DocumentInfo* document = document_of(part);
               document != nullptr && !rules_.takes_documents) {
      add_document(part, *document, parts);
    } else if (text == nullptr || !(rules_.alternates ? is_blank(*text) : text->empty())) {
      parts.push_back(&part);
    }
  }

  void add_document(const Part& part, const chat::DocumentInfo& document,
                    std::vector<const Part*>& parts) {
    const std::string attributes = attributes_of(document);
    if (const std::string* text = spoken_text(part)) {
      parts.push_back(
          make_text(fmt::format("<document{}>\n{}\n</document>", attributes, *text), part.cache));
      return;
    }
    if (!attributes.empty()) {
      parts.push_back(make_text(fmt::format("The next document has{}.", attributes)));
    }
    parts.push_back(&part);
  }

  void add_hosted(const Part& part, std::vector<const Part*>& parts) {
    if (hosted_.is_native(part)) {
      parts.push_back(&part);
      return;
    }
    if (std::string text = retell_hosted(part); !text.empty()) {
      parts.push_back(make_text(std::move(text), part.cache));
    }
    // Most providers take no image in an answer.
    if (const auto* result = part.as<chat::HostedResult>();
        result != nullptr && result->kind == chat::HostedKind::kImageGeneration) {
      for (const chat::Media& image : result->media) {
        drawn_images_.push_back(make_text("The image that you generated:"));
        drawn_images_.push_back(make({.content = image}));
      }
    }
  }

  void add_system(const chat::Message& message) {
    drop_silent_answer();
    Turn turn{.role = Role::kSystem, .name = message.name};
    const bool is_opening = rules_.alternates && turns_.empty();
    for (const Part& part : message.parts) {
      if (spoken_text(part) != nullptr) {
        add_part(part, is_opening ? history_.system_ : turn.parts);
      }
    }
    if (turn.parts.empty()) {
      return;
    }
    if (last_has_calls()) {
      open_user_turn();
    }
    if (rules_.has_one_system_message && turns_.size() == 1 && last_is(Role::kSystem)) {
      turns_.back().parts.insert(turns_.back().parts.end(), turn.parts.begin(), turn.parts.end());
    } else {
      turns_.push_back(std::move(turn));
    }
  }

  void add_user(const chat::Message& message) {
    drop_silent_answer();
    const bool follows_calls = last_has_calls();
    if (follows_calls) {
      open_user_turn();
    }
    std::vector<const Part*> parts = std::exchange(drawn_images_, {});
    bool has_results = false;
    for (const Part& part : message.parts) {
      if (part.as<chat::ToolCall>() != nullptr || part.as<chat::Reasoning>() != nullptr ||
          is_hosted(part)) {
        continue;
      }
      if (const auto* result = part.as<chat::ToolResult>(); result == nullptr) {
        add_part(part, parts);
      } else if (attach(part)) {
        has_results = true;
      } else {
        parts.push_back(make_text("The result of an earlier tool call: " + result->text));
      }
    }
    if (has_results && parts.empty()) {
      return;
    }
    const bool joins = last_is(Role::kUser) && (rules_.alternates || follows_calls);
    Turn& turn = joins ? turns_.back() : open_user_turn();
    turn.name = message.name;
    turn.parts.insert(turn.parts.end(), parts.begin(), parts.end());
  }

  void add_assistant(const chat::Message& message) {
    if (rules_.alternates && turns_.empty()) {
      open_user_turn();
    }
    const bool joins = last_is(Role::kAssistant) &&
                       (rules_.alternates || last_has_calls() || !says_something(turns_.back()));
    if (!joins) {
      turns_.push_back({.role = Role::kAssistant, .name = message.name});
      unanswered_.clear();
      calling_turn_ = turns_.size() - 1;
    }
    Turn& turn = turns_.back();
    for (const Part& part : message.parts) {
      if (const auto* call = part.as<chat::ToolCall>()) {
        unanswered_.emplace(call->id, turn.calls.size());
        turn.calls.push_back({.call = &part,
                              .id = wire_id(call->id),
                              .name = wire_tool_name(rules_.tool_names, call->name)});
      }
      if (is_hosted(part)) {
        add_hosted(part, turn.parts);
      } else if (part.as<chat::ToolResult>() == nullptr && part.as<chat::Media>() == nullptr) {
        add_part(part, turn.parts);
      }
    }
  }

  Turn& open_user_turn() {
    return turns_.emplace_back(Turn{.role = Role::kUser, .answers_calls = last_has_calls()});
  }

  // An answer that was empty, or only reasoning, cannot be sent back.
  void drop_silent_answer() {
    if (last_is(Role::kAssistant) && !says_something(turns_.back())) {
      turns_.pop_back();
    }
  }

  bool attach(const Part& result) {
    const std::string_view id = result.as<chat::ToolResult>()->call_id;
    const auto call = unanswered_.lower_bound(id);
    if (call == unanswered_.end() || call->first != id) {
      return false;
    }
    turns_[calling_turn_].calls[call->second].result = &result;
    unanswered_.erase(call);
    return true;
  }

  std::string wire_id(const std::string& id) {
    const bool is_plain = !id.empty() && id.size() <= kMaxPlainId &&
                          id.find_first_not_of(kPlainLetters) == std::string::npos;
    if (!rules_.has_plain_ids || (is_plain && used_ids_.insert(id).second)) {
      return id;
    }
    const std::string hash = to_hex(blake2b(fmt::format("{} {}", used_ids_.size(), id)));
    return *used_ids_.insert("call_" + hash.substr(0, kHashedIdLetters)).first;
  }

  void complete(Turn& turn) {
    for (ToolUse& use : turn.calls) {
      if (use.result == nullptr) {
        use.result =
            make({.content = chat::ToolResult{.text = std::string(kNoResult), .is_error = true}});
      }
    }
    if (turn.parts.empty() && !turn.answers_calls) {
      turn.parts.push_back(make_text(std::string(kEmptyTurn)));
    }
  }

  void give_to_user(Turn& system_turn) {
    system_turn.role = Role::kUser;
    for (const Part*& part : system_turn.parts) {
      part = make_text(fmt::format("<system>\n{}\n</system>", *spoken_text(*part)), part->cache);
    }
  }

  void fold_late_system() {
    std::vector<Turn> unfolded = std::exchange(turns_, {});
    for (std::size_t position = 0; position < unfolded.size(); ++position) {
      Turn& turn = unfolded[position];
      const bool precedes_answer =
          position + 1 == unfolded.size() || unfolded[position + 1].role == Role::kAssistant;
      if (turn.role == Role::kSystem &&
          !(rules_.keeps_late_system && last_is(Role::kUser) && precedes_answer)) {
        give_to_user(turn);
      }
      if (turn.role == Role::kUser && last_is(Role::kUser)) {
        turns_.back().parts.insert(turns_.back().parts.end(), turn.parts.begin(), turn.parts.end());
      } else {
        turns_.push_back(std::move(turn));
      }
    }
  }

  History& history_;
  std::vector<Turn>& turns_;
  Rules rules_;
  HostedHistory hosted_;
  std::vector<const Part*> drawn_images_;  // They wait for the user's next turn.
  std::size_t calling_turn_ = 0;
  std::multimap<std::string_view, std::size_t> unanswered_;  // Positions in that turn's calls.
  std::set<std::string> used_ids_;
};

History::History(const chat::Request& request, Rules rules) {
  Builder builder(*this, request, rules);
  for (const chat::Message& message : request.messages) {
    builder.add(message);
  }
  builder.finish();
}

const std::vector<ToolUse>& History::answered_by(std::size_t position) const {
  static const std::vector<ToolUse> none;
  return turns_[position].answers_calls ? turns_[position - 1].calls : none;
}

bool History::ends_in_prefill() const {
  const Turn& last = turns_.back();
  return last.role == Role::kAssistant &&
         std::ranges::none_of(last.parts, [](const Part* part) { return is_hosted(*part); });
}

bool History::mentions_json() const {
  for (const Turn& turn : turns_) {
    if (turn.role == Role::kAssistant) {
      break;
    }
    for (const Part* part : turn.parts) {
      if (const std::string* text = spoken_text(*part);
          text != nullptr && to_lower(*text).contains("json")) {
        return true;
      }
    }
  }
  return false;
}

std::string_view role_name(Role role) {
  if (role == Role::kSystem) {
    return "system";
  }
  return role == Role::kUser ? "user" : "assistant";
}

const std::string* spoken_text(const Part& part) {
  if (const auto* refusal = part.as<chat::Refusal>()) {
    return &refusal->text;
  }
  const auto* text = part.as<chat::Text>();
  return text != nullptr ? &text->text : nullptr;
}

bool is_blank(std::string_view text) { return trim(text).empty(); }

Json arguments_object(const chat::ToolCall& call) {
  if (is_blank(call.arguments)) {
    return Json::object();
  }
  Result<Json> parsed = Json::parse(call.arguments);
  return parsed && parsed->is_object() ? std::move(*parsed)
                                       : Json::object({{"invalid_arguments", call.arguments}});
}

std::string result_text(const chat::ToolResult& result) {
  if (result.text.empty() && !result.media.empty()) {
    return "The result is attached.";
  }
  return result.is_error ? "Error: " + result.text : result.text;
}

}  // namespace sandgate::providers

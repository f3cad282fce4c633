// A conversation in the order that providers insist on, whichever model or client wrote it.
// What it makes of the earlier messages never depends on the later ones.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

// A tool call with its result, under the id and the name that the provider takes.
struct ToolUse {
  const chat::Part* call = nullptr;
  const chat::Part* result = nullptr;  // Never null in a finished History.
  std::string id;
  std::string name;
};

struct Turn {
  chat::Role role = chat::Role::kUser;
  std::string_view name;
  std::vector<const chat::Part*> parts;  // No ToolResult, and no empty text.
  // In an assistant turn, one for each ToolCall among `parts`, in order. The next turn is then a
  // user turn with `answers_calls`, which may have no parts.
  std::vector<ToolUse> calls;
  bool answers_calls = false;
};

// It points into the request.
class History {
 public:
  struct Rules {
    ToolNameRules tool_names;
    // One list of system parts, then user and assistant turns in turn, starting with the user.
    // A later system message becomes user text in its place.
    bool alternates = false;
    bool keeps_late_system = false;  // With `alternates`: where it stands before an answer.
    // Without `alternates`: the opening system messages become one, and later ones user text.
    bool has_one_system_message = false;
    bool has_plain_ids = false;      // Call ids are unique, short and of plain letters.
    bool takes_documents = false;    // Otherwise a document's title and context become text.
    std::string_view hosted_origin;  // See HostedHistory.
  };

  History(const chat::Request& request, Rules rules);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  [[nodiscard]] const std::vector<const chat::Part*>& system() const { return system_; }
  [[nodiscard]] const std::vector<Turn>& turns() const { return turns_; }
  // The calls that the turn at `position` answers.
  [[nodiscard]] const std::vector<ToolUse>& answered_by(std::size_t position) const;
  // Whether it ends with an answer to be continued, other than one that its provider paused.
  [[nodiscard]] bool ends_in_prefill() const;
  // Whether the opening of the conversation has the word, as OpenAI's JSON mode demands.
  [[nodiscard]] bool mentions_json() const;

 private:
  class Builder;

  std::vector<const chat::Part*> system_;  // Only with Rules::alternates.
  std::vector<Turn> turns_;
  std::deque<chat::Part> made_parts_;
};

// "system", "user" or "assistant".
std::string_view role_name(chat::Role role);

// The text of a Text or Refusal part, or null.
const std::string* spoken_text(const chat::Part& part);
bool is_blank(std::string_view text);

// For providers that take arguments only as an object. Broken ones are kept as text inside one.
Json arguments_object(const chat::ToolCall& call);
// For providers that have no flag for a failed call.
std::string result_text(const chat::ToolResult& result);

}  // namespace sandgate::providers

// The keys by which an answer is known again when a client sends it back.
#pragma once

#include <string>
#include <vector>

#include "gateway/chat/message.h"

namespace sandgate::pipeline {

struct AnswerKeys {
  // A hash of its tool calls if their ids are unique, or else of the conversation's text up to and
  // including it. Format 1 stored a turn under this key alone.
  std::string fingerprint;
  std::string digest;  // A hash of the answer alone.

  // The aliases of its turn. One that does not apply is empty, and an empty answer has none.
  std::string calls;              // Its tool calls, if their ids are unique.
  std::string same_instructions;  // The conversation's text, speakers and system messages.
  // Without the system messages, which many clients rewrite for each request. Only a conversation
  // whose answers are too long to be common has this one.
  std::string any_instructions;

  // Those of the last two that apply.
  [[nodiscard]] std::vector<std::string> text_aliases() const;
};

// A running hash of a conversation as its client sees it. Reasoning is left out, because clients
// drop it.
class Fingerprinter {
 public:
  Fingerprinter(const std::string& workspace, const std::string& end_user);

  void add(const chat::Message& message);
  // Of the answer that was added last.
  [[nodiscard]] AnswerKeys of_answer(const chat::Message& answer) const;
  // Of all that was added, with its speakers and system messages.
  [[nodiscard]] std::string of_everything() const;

 private:
  std::string text_;
  std::string speakers_;
  std::string instructions_;
  std::size_t answer_bytes_ = 0;
};

// The key of an id that a reply shows. Empty for an id that is a counter, and so is not unique.
std::string key_of_id(const std::string& id);
// Stands for an answer whose history was not read: its text, and the first text of its user.
std::string key_of_gist(const std::string& opening, const std::string& answer);

}  // namespace sandgate::pipeline

// What a model is sent of a conversation's earlier turns.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "gateway/web/conversation_store.h"
#include "gateway/web/prompt.h"

namespace sandgate::web {

struct Recollection {
  struct OfTurn {
    std::string turn_id;
    std::vector<chat::Message> messages;
  };

  // With the system prompt, which ends in `instructions`.
  [[nodiscard]] std::vector<chat::Message> messages(std::string_view instructions) const;
  // Puts the summary in the place of the first `count` turns, and of any older summary.
  void summarise(std::size_t count, std::string text);

  std::string summary;  // Of the turns before these.
  std::vector<OfTurn> turns;
};

// Once data is kept in the sandbox, turns from before that are cut down to what the user typed,
// because their output and answers hold values. So do their summaries, which are left out.
Recollection recollect(const std::vector<Turn>& history, const Prompt& next);

// What the user typed in each turn, and in the next.
std::vector<std::string> typed_turns(const std::vector<Turn>& history, const Prompt& next);

// The attachments of `next`, and those whose descriptions recollect() newly leaves out.
std::vector<execution::FileInfo> attachments_to_describe(const std::vector<Turn>& history,
                                                         const Prompt& next);

// Puts a note in the place of each attached image and PDF. Returns the notes, if there were any.
std::string leave_out_media(std::span<chat::Message> messages);

}  // namespace sandgate::web

// Finds the turn behind each answer that a client sends back.
//
// One user can be an app with many customers, whose conversations can have the same text. So an
// answer is recognised only by what no other answer had: the turn that the client carries sealed,
// the link from a later turn, an id, or a text that was given out once.
#pragma once

#include <span>

#include "gateway/chat/request.h"
#include "gateway/pipeline/fingerprint.h"
#include "gateway/pipeline/turn_store.h"

namespace sandgate::pipeline {

struct SeenAnswer {
  AnswerKeys keys;
  chat::AnswerSource source;
  std::optional<StoredTurn> turn;
  std::string turn_key;  // Empty unless the turn came from the store.
};

// Gives each turn that the client carried to its answer.
void match_carried_turns(std::vector<StoredTurn> carried, std::span<SeenAnswer> answers);
// Looks up the answers that have no turn yet: all of the first 19,999, and then the last 10,000 or
// more.
Status find_stored_turns(TurnReader& reader, const chat::Request& request,
                         std::span<SeenAnswer> answers);

}  // namespace sandgate::pipeline

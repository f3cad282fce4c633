// Puts what really happened in the place of the answers that a client sends back, so that the
// history that a model gets only ever grows.
#pragma once

#include "gateway/chat/message.h"

namespace sandgate::pipeline {

enum class Splice : std::uint8_t { kStateOnly, kStateAndRounds };

// `transcripts` has an entry for each assistant message. An empty one leaves the message as it is,
// behind any runs that its client showed.
std::vector<chat::Message> splice_in(std::vector<chat::Message> seen,
                                     std::vector<std::vector<chat::Message>> transcripts,
                                     Splice splice);

// Whether a client that sends the answer back would lose something that the model needs.
bool has_hidden_content(const std::vector<chat::Message>& transcript);
// False if there was none.
bool forget_encrypted_reasoning(std::vector<chat::Message>& messages);
bool ends_in_tool_results(const std::vector<chat::Message>& messages);

}  // namespace sandgate::pipeline

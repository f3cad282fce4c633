#include "gateway/pipeline/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace sandgate::pipeline {
namespace {

using chat::Message;
using chat::Part;
using chat::Role;

bool begins_with_result(const Message& message) {
  return !message.parts.empty() && message.parts.front().as<chat::ToolResult>() != nullptr;
}

// When one turn called run_code and a tool of the client's, their results arrive apart. Providers
// want them in one message, in the order of the calls.
void merge_results(const Message& calling, Message& results, Message more) {
  std::ranges::move(more.parts, std::back_inserter(results.parts));
  const std::vector<const chat::ToolCall*> calls = chat::tool_calls_of(calling);
  std::ranges::stable_sort(results.parts, {}, [&calls](const Part& part) {
    const auto* result = part.as<chat::ToolResult>();
    return std::ranges::find_if(calls,
                                [result](const chat::ToolCall* call) {
                                  return result != nullptr && call->id == result->call_id;
                                }) -
           calls.begin();
  });
}

void append(std::vector<Message>& history, Message message) {
  if (history.size() >= 2 && begins_with_result(history.back()) && begins_with_result(message)) {
    merge_results(history[history.size() - 2], history.back(), std::move(message));
  } else {
    history.push_back(std::move(message));
  }
}

void carry_cache_mark(const Message& from, Message& to) {
  for (const Part& part : from.parts) {
    if (part.cache != chat::CacheMark::kNone && !to.parts.empty()) {
      to.parts.back().cache = part.cache;
    }
  }
}

// Stands in for the transcript of an answer that is not known here, such as one from a vendor.
// The calls get new ids, since the client's need not be unique or fit every provider.
std::vector<Message> rounds_shown_by(Message& answer, std::size_t place) {
  std::vector<Message> rounds;
  for (chat::ShownRun& run : std::exchange(answer.source.runs, {})) {
    run.call.id = fmt::format("call_shown_{}", place + rounds.size());
    chat::ToolResult result{.call_id = run.call.id, .text = std::move(run.output)};
    rounds.push_back({.role = Role::kAssistant, .parts = {Part{std::move(run.call)}}});
    rounds.push_back({.role = Role::kUser, .parts = {Part{std::move(result)}}});
  }
  if (!rounds.empty() && !answer.parts.empty()) {
    rounds.push_back(answer);
  }
  return rounds;
}

}  // namespace

std::vector<Message> splice_in(std::vector<Message> seen,
                               std::vector<std::vector<Message>> transcripts, Splice splice) {
  std::vector<Message> history;
  auto transcript = transcripts.begin();
  for (Message& message : seen) {
    std::vector<Message> stored;
    if (message.role == Role::kAssistant) {
      stored = std::move(*transcript++);
      if (stored.empty() && splice == Splice::kStateAndRounds) {
        stored = rounds_shown_by(message, history.size());
      }
    }
    // A model that is not offered run_code must not be shown calls to it.
    if (stored.empty() || (stored.size() > 1 && splice == Splice::kStateOnly)) {
      append(history, std::move(message));
    } else {
      carry_cache_mark(message, stored.back());
      std::ranges::move(stored, std::back_inserter(history));
    }
  }
  return history;
}

bool has_hidden_content(const std::vector<Message>& transcript) {
  const auto is_hidden = [](const Part& part) {
    return !part.state.origin.empty() || part.as<chat::Reasoning>() != nullptr;
  };
  return transcript.size() > 1 ||
         (transcript.size() == 1 && std::ranges::any_of(transcript[0].parts, is_hidden));
}

bool forget_encrypted_reasoning(std::vector<chat::Message>& messages) {
  bool had_any = false;
  for (chat::Message& message : messages) {
    for (chat::Part& part : message.parts) {
      if (part.state.data.has("encrypted_content")) {
        part.state = {};
        had_any = true;
      }
    }
  }
  return had_any;
}

bool ends_in_tool_results(const std::vector<Message>& messages) {
  return !messages.empty() && begins_with_result(messages.back());
}

}  // namespace sandgate::pipeline

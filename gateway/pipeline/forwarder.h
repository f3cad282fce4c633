// The part of a run that forwards its request, and remembers such answers without their history.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/pipeline/forwarded_call.h"
#include "gateway/pipeline/turn_store.h"

namespace sandgate::pipeline {

class Forwarder {
 public:
  // What is passed in must outlive it. `outline` is the native request's, with its max_cost.
  Forwarder(const Context& context, const Caller& caller, const RunOptions& options,
            chat::Request outline);

  [[nodiscard]] NativeClient& client() const { return *options_.native; }
  [[nodiscard]] const PromptSize& size() const { return size_; }

  // The outline, with as much of the conversation as the router reads.
  [[nodiscard]] chat::Request request_to_route() const;

  Receipt call(const router::ModelPtr& model, const std::string& routed_effort, Spendable spendable,
               Narrator& narrator);
  // Before a call that is translated.
  void step_aside();
  [[nodiscard]] bool made_last_call() const { return client().forwarded != nullptr; }

  // For the router: the model of the conversation's last answer, if that was routed.
  [[nodiscard]] std::optional<StoredTurn> last_route() const;
  void remember_route(const chat::Message& answer, const RouteInfo& route,
                      std::int64_t warm_tokens) const;

  // The forwarded answer's text, refusal and first call, or all of it if it has state.
  [[nodiscard]] std::vector<chat::Choice> answer() const;
  [[nodiscard]] bool answer_has_state() const;
  // Notes the answer's text. True if it must also be noted with its conversation, which takes a
  // translation: it could be taken for an answer of the agent loop that has the same text.
  [[nodiscard]] bool note_answer() const;

 private:
  const Context& context_;
  const Caller& caller_;
  const RunOptions& options_;
  chat::Request outline_;
  PromptSize size_;
  std::string opening_;
  std::optional<std::vector<chat::Choice>> decoded_;
};

}  // namespace sandgate::pipeline

// A request can reach a model as its client wrote it, or translated and with the hidden parts of
// its history. This makes each form when it is needed, and remembers the answer to either.
#pragma once

#include <optional>

#include "gateway/pipeline/conversation.h"
#include "gateway/pipeline/forwarder.h"

namespace sandgate::pipeline {

class RequestForms {
 public:
  // What is passed in must outlive it.
  RequestForms(const Context& context, const Caller& caller, const RunOptions& options,
               chat::Request& request);

  // Null unless the request may be forwarded.
  [[nodiscard]] Forwarder* forwarder() { return forwarder_ ? &*forwarder_ : nullptr; }
  [[nodiscard]] bool was_forwarded() const { return forwarder_ && forwarder_->made_last_call(); }

  // Makes the request the whole neutral one. Only the first call does the work.
  Status translate();
  // Null if the model gets the client's own request. Fails if it can get neither.
  Result<const chat::Request*> translation_for(const router::Model& model);
  // These two are for a request that has been translated.
  [[nodiscard]] Conversation& conversation() { return *conversation_; }
  [[nodiscard]] std::size_t history_length() const { return history_length_; }

  // At the end of the run. `ending.matters_to_router` is filled in here.
  void remember(bool has_succeeded, bool has_started, Conversation::Ending ending,
                Outcome& outcome);

 private:
  Status read_whole_request();
  bool remember_route(std::int64_t warm_tokens, const Outcome& outcome);
  void remember_forwarded(bool has_succeeded, std::int64_t warm_tokens, Outcome& outcome);

  const Context& context_;
  const Caller& caller_;
  const RunOptions& options_;
  chat::Request& request_;
  std::optional<Forwarder> forwarder_;
  std::optional<Status> translated_;
  std::optional<Conversation> conversation_;
  std::size_t history_length_ = 0;
};

}  // namespace sandgate::pipeline

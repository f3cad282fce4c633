// What a request takes over from the earlier turns of its conversation, and leaves for the next:
// the rounds and reasoning state that its client never saw, and the workspace.
#pragma once

#include "gateway/pipeline/pipeline.h"
#include "gateway/pipeline/recognition.h"

namespace sandgate::pipeline {

class Conversation {
 public:
  // What is passed in must outlive it.
  Conversation(TurnStore& store, const std::string& user_id, const RunOptions& options,
               chat::Request& request);

  // Splices the hidden parts of earlier turns into the request. If the model can run code and no
  // workspace is named, it gives the request the conversation's own, or a fresh one. It only reads.
  Status recall();
  void use_fresh_workspace();
  // Before a run. An answer in a workspace that is still unused can be the opening that many
  // conversations share, so only the first request that goes on from it keeps that workspace.
  // `has_files` is asked about the request's workspace, if that matters.
  Status claim_workspace(const std::function<Result<bool>()>& has_files);

  struct Ending {
    std::int64_t warm_tokens = 0;
    bool matters_to_router = false;
    bool workspace_had_files = false;
  };
  // After a run that succeeded. With `store: false` it fills in Outcome::sealed_turn instead.
  void remember(const Ending& ending, Outcome& outcome);
  // After a run that failed.
  void remember_failure(const Outcome& outcome);

  // Names the sandbox of the request's code, once its workspace is settled. Conversations that
  // share a named workspace share its files, and nothing else.
  [[nodiscard]] const std::string& session() const;

  // Whether recall() put back reasoning that the client had dropped.
  [[nodiscard]] bool has_restored_state() const { return has_restored_state_; }

  // Without its transcript.
  [[nodiscard]] const std::optional<StoredTurn>& last_answer() const { return last_answer_; }

 private:
  Result<std::vector<SeenAnswer>> recognise_answers();
  void inherit_workspace(std::span<const SeenAnswer> answers);
  void inherit_session(std::span<const SeenAnswer> answers);
  void note_unstored(const chat::Message& answer, Trace trace);
  AnswerKeys add_answer(const Outcome& outcome);
  [[nodiscard]] StoredTurn turn_of(const Outcome& outcome, const AnswerKeys& keys) const;
  void store(const StoredTurn& turn, const AnswerKeys& keys, const Outcome& outcome);

  TurnStore& store_;
  const std::string& user_id_;
  const RunOptions& options_;
  chat::Request& request_;

  std::string opening_;
  Fingerprinter fingerprinter_;
  bool has_restored_state_ = false;
  std::optional<StoredTurn> last_answer_;
  TurnLink parent_;
  std::string carried_workspace_;  // Of the newest turn that the client carried.
  std::string session_;            // For a named workspace.
  bool has_inherited_session_ = false;
  bool workspace_is_unused_ = false;
  std::string turn_to_claim_;  // The key of the turn whose unused workspace was inherited.
  bool names_temporary_workspace_ = false;
  Claim claim_ = Claim::kRefused;
};

}  // namespace sandgate::pipeline

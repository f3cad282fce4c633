#include "gateway/pipeline/conversation.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "common/log.h"
#include "executor/workspace/workspaces.h"
#include "gateway/pipeline/history.h"

namespace sandgate::pipeline {
namespace {

// Format 1 ran the code of every request that named no workspace here.
constexpr std::string_view kFormat1Workspace = "default";

// A client may name the workspace that Sandgate chose, and is still in the same conversation.
std::string fingerprint_seed(const std::string& workspace) {
  const bool is_chosen = workspace.empty() || executor::is_temporary_workspace_name(workspace);
  return is_chosen ? std::string(kFormat1Workspace) : workspace;
}

std::string workspace_of(const SeenAnswer& answer) {
  if (answer.turn && !answer.turn->workspace.empty()) {
    return answer.turn->workspace;
  }
  // A transcript of several messages has run_code rounds, or the list of a workspace's files.
  if (answer.source.workspace.empty() && answer.turn && answer.turn->is_format_1() &&
      answer.turn->transcript.size() > 1) {
    return std::string(kFormat1Workspace);
  }
  return answer.source.workspace;
}

// The answer is paid for, so it goes out even if it cannot be stored for the next request.
void warn_if_failed(const Status& status) {
  if (!status) {
    log::warn("turn_not_stored", {{"error", status.error().message}});
  }
}

}  // namespace

Conversation::Conversation(TurnStore& store, const std::string& user_id, const RunOptions& options,
                           chat::Request& request)
    : store_(store),
      user_id_(user_id),
      options_(options),
      request_(request),
      opening_(chat::first_user_text(request.messages)),
      fingerprinter_(fingerprint_seed(request.workspace), request.end_user) {}

Status Conversation::recall() {
  TRY(std::vector<SeenAnswer> answers, recognise_answers());
  if (request_.code_interpreter && request_.workspace.empty()) {
    inherit_workspace(answers);
  } else if (request_.code_interpreter) {
    names_temporary_workspace_ = executor::is_temporary_workspace_name(request_.workspace);
  }
  if (request_.code_interpreter) {
    inherit_session(answers);
  }
  if (answers.empty()) {
    return {};
  }
  std::vector<std::vector<chat::Message>> transcripts(answers.size());
  for (std::size_t index = 0; index < answers.size(); ++index) {
    SeenAnswer& answer = answers[index];
    if (answer.turn) {
      transcripts[index] = std::exchange(answer.turn->transcript, {});
      has_restored_state_ = has_restored_state_ || transcripts[index].size() == 1;
    }
    if (!answer.turn_key.empty()) {
      parent_ = {answer.turn_key, answer.keys.fingerprint};
    }
  }
  last_answer_ = std::move(answers.back().turn);
  if (!options_.caller_keeps_transcript) {
    request_.messages =
        splice_in(std::move(request_.messages), std::move(transcripts),
                  request_.code_interpreter ? Splice::kStateAndRounds : Splice::kStateOnly);
  }
  return {};
}

Result<std::vector<SeenAnswer>> Conversation::recognise_answers() {
  std::vector<SeenAnswer> answers;
  for (const chat::Message& message : request_.messages) {
    fingerprinter_.add(message);
    if (message.role == chat::Role::kAssistant) {
      answers.push_back({.keys = fingerprinter_.of_answer(message), .source = message.source});
    }
  }
  std::vector<StoredTurn> carried;
  for (const std::string& text : std::exchange(request_.sealed_turns, {})) {
    TRY(carried.emplace_back(), store_.open_from_client(user_id_, text));
    if (!carried.back().workspace.empty()) {
      carried_workspace_ = carried.back().workspace;
    }
  }
  if (answers.empty()) {
    return answers;
  }
  if (options_.caller_keeps_transcript) {
    // Nothing is spliced in, so only the last answer is looked up: the router prefers its model.
    answers.erase(answers.begin(), answers.end() - 1);
  }
  match_carried_turns(std::move(carried), answers);
  TRY_OK(store_.read(
      user_id_, [&](TurnReader& reader) { return find_stored_turns(reader, request_, answers); }));
  return answers;
}

void Conversation::inherit_workspace(std::span<const SeenAnswer> answers) {
  for (const SeenAnswer& answer : std::views::reverse(answers)) {
    request_.workspace = workspace_of(answer);
    if (!request_.workspace.empty()) {
      workspace_is_unused_ = answer.turn && answer.turn->workspace_is_unused;
      turn_to_claim_ = workspace_is_unused_ ? answer.turn_key : "";
      return;
    }
  }
  request_.workspace = carried_workspace_;
  if (request_.workspace.empty()) {
    use_fresh_workspace();
  }
}

void Conversation::inherit_session(std::span<const SeenAnswer> answers) {
  for (const SeenAnswer& answer : std::views::reverse(answers)) {
    if (answer.turn && !answer.turn->session.empty()) {
      session_ = answer.turn->session;
      has_inherited_session_ = true;
      return;
    }
  }
  session_ = new_id("session");
}

const std::string& Conversation::session() const {
  if (!options_.session.empty()) {
    return options_.session;
  }
  return executor::is_temporary_workspace_name(request_.workspace) ? request_.workspace : session_;
}

void Conversation::use_fresh_workspace() {
  request_.workspace = executor::new_temporary_workspace_name();
  workspace_is_unused_ = true;
}

Status Conversation::claim_workspace(const std::function<Result<bool>()>& has_files) {
  if (names_temporary_workspace_) {
    return store_.note_named_workspace(user_id_, request_.workspace);
  }
  if (turn_to_claim_.empty()) {
    return {};
  }
  if (request_.store) {
    // Files that are there before the first claim were uploaded for this request, so the very same
    // request may come again for them. Otherwise an equal request may be another customer's.
    TRY(const bool may_be_repeated, has_files());
    const std::string claimant = may_be_repeated ? fingerprinter_.of_everything() : new_id("claim");
    TRY(claim_, store_.claim(user_id_, turn_to_claim_, request_.workspace, claimant));
  }
  if (claim_ == Claim::kRefused) {
    use_fresh_workspace();
  }
  return {};
}

void Conversation::remember(const Ending& ending, Outcome& outcome) {
  const bool is_kept_here = !options_.caller_keeps_transcript;
  const bool is_hidden = is_kept_here && has_hidden_content(outcome.transcript);
  const bool has_workspace = is_kept_here && request_.code_interpreter;
  const bool has_turn = is_hidden || has_workspace || ending.matters_to_router;
  // Only the first choice can have a turn.
  const std::size_t stored_choices = has_turn && request_.store ? 1 : 0;
  for (const chat::Choice& choice : std::span(outcome.choices).subspan(stored_choices)) {
    note_unstored(choice.message, Trace::kForAgentUsers);
  }
  if (!has_turn) {
    return;
  }
  const AnswerKeys keys = add_answer(outcome);
  StoredTurn turn = turn_of(outcome, keys);
  turn.warm_tokens = ending.warm_tokens;
  turn.effort = outcome.route.effort;
  turn.workspace_is_unused = turn.workspace_is_unused && !ending.workspace_had_files;
  if (is_hidden) {
    turn.transcript = outcome.transcript;
  }
  if (request_.store) {
    store(turn, keys, outcome);
    return;
  }
  // A claim would have to be stored, so an unused workspace is not handed on.
  if (turn.workspace_is_unused) {
    turn.workspace.clear();
    turn.workspace_is_unused = false;
  }
  if (is_hidden || !turn.workspace.empty()) {
    Result<std::string> sealed = store_.seal_for_client(user_id_, turn);
    warn_if_failed(sealed ? Status() : Failure(sealed.error()));
    outcome.sealed_turn = std::move(sealed).value_or("");
  }
}

void Conversation::remember_failure(const Outcome& outcome) {
  if (outcome.executions.empty() && claim_ == Claim::kTaken) {
    warn_if_failed(store_.release_claim(user_id_, turn_to_claim_));
  }
  if (!request_.stream || options_.caller_keeps_transcript) {
    return;
  }
  // The client has part of an answer, and may go on from it with the files that were made.
  if (!outcome.executions.empty() && request_.store) {
    const AnswerKeys keys = add_answer(outcome);
    store(turn_of(outcome, keys), keys, outcome);
    return;
  }
  for (const chat::Choice& choice : outcome.choices) {
    note_unstored(choice.message,
                  request_.code_interpreter ? Trace::kAlways : Trace::kForAgentUsers);
  }
}

void Conversation::note_unstored(const chat::Message& answer, Trace trace) {
  if (options_.caller_keeps_transcript) {
    return;  // No client sends such an answer back.
  }
  Fingerprinter with_answer = fingerprinter_;
  with_answer.add(answer);
  warn_if_failed(store_.note_unstored(user_id_, with_answer.of_answer(answer),
                                      request_.store ? trace : Trace::kNone));
}

AnswerKeys Conversation::add_answer(const Outcome& outcome) {
  const std::span<const chat::Message> sent_back =
      options_.caller_keeps_transcript ? std::span<const chat::Message>(outcome.transcript)
                                       : std::span(&outcome.choices.front().message, 1);
  for (const chat::Message& message : sent_back) {
    fingerprinter_.add(message);
  }
  return fingerprinter_.of_answer(sent_back.back());
}

StoredTurn Conversation::turn_of(const Outcome& outcome, const AnswerKeys& keys) const {
  return {.model = outcome.route.model,
          .time = system_clock().now(),
          .fingerprint = keys.fingerprint,
          .digest = keys.digest,
          .parent = parent_,
          .workspace = options_.caller_keeps_transcript ? "" : outcome.workspace,
          .workspace_is_unused = workspace_is_unused_ && outcome.executions.empty(),
          // An answer without code can be the opening that many conversations share.
          .session = has_inherited_session_ || !outcome.executions.empty() ? session_ : ""};
}

void Conversation::store(const StoredTurn& turn, const AnswerKeys& keys, const Outcome& outcome) {
  std::vector<std::string> aliases = keys.text_aliases();
  aliases.push_back(keys.calls);
  if (!outcome.executions.empty() && !options_.caller_keeps_transcript) {
    aliases.push_back(key_of_id(outcome.executions.front().call.id));
  }
  if (const auto calls = chat::tool_calls_of(outcome.choices.front().message); !calls.empty()) {
    aliases.push_back(key_of_id(calls.front()->id));  // All that a forwarded request is read for.
  }
  std::erase(aliases, "");
  const std::string id = options_.answer_id.empty() ? new_id("turn") : options_.answer_id;
  const Status stored = store_.put(user_id_, key_of_id(id), aliases, turn);
  warn_if_failed(stored);
  const std::string gist = key_of_gist(opening_, chat::text_of(outcome.choices.front().message));
  if (!stored || store_.was_forwarded(user_id_, gist)) {
    warn_if_failed(store_.note_unstored(user_id_, keys, Trace::kNone));
  }
}

}  // namespace sandgate::pipeline

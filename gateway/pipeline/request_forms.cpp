#include "gateway/pipeline/request_forms.h"

#include "gateway/pipeline/named_files.h"
#include "gateway/pipeline/preparation.h"
#include "gateway/pipeline/sandbox_tools.h"
#include "gateway/providers/forwarding/fit.h"

namespace sandgate::pipeline {
namespace {

constexpr std::int64_t kSmallestCachedPrompt = 1024;

}  // namespace

RequestForms::RequestForms(const Context& context, const Caller& caller, const RunOptions& options,
                           chat::Request& request)
    : context_(context), caller_(caller), options_(options), request_(request) {
  if (options.native != nullptr && !request.code_interpreter) {
    forwarder_.emplace(context, caller, options, request);
  }
}

Status RequestForms::translate() {
  if (!translated_) {
    translated_ = read_whole_request();
  }
  return *translated_;
}

Status RequestForms::read_whole_request() {
  if (options_.native != nullptr) {
    TRY(request_, options_.native->translate());
    read_agent_suffix(request_);
  }
  conversation_.emplace(context_.turns, caller_.user_id, options_, request_);
  TRY_OK(load_named_files(context_, caller_, options_, request_));
  const bool names_workspace = !request_.workspace.empty();
  TRY_OK(conversation_->recall());
  history_length_ = request_.messages.size();
  // A conversation that names no container outlives the one that it had.
  if (!names_workspace) {
    TRY(const bool is_lost, is_lost_container(context_, caller_, request_.workspace));
    if (is_lost) {
      conversation_->use_fresh_workspace();
    }
  }
  return {};
}

Result<const chat::Request*> RequestForms::translation_for(const router::Model& model) {
  using forwarding::Fit;
  const Fit fit = forwarder_ ? fit_of(forwarder_->client().request(), model) : Fit::kNone;
  if (fit == Fit::kAsItIs) {
    return nullptr;
  }
  const Status translated = translate();
  if (!translated && (fit == Fit::kNone || translated.error().code != Code::kInvalid)) {
    return Failure(translated.error());
  }
  const bool is_in_vain =
      !translated || (fit == Fit::kUnlessStateIsKept && !conversation_->has_restored_state());
  return is_in_vain ? nullptr : &request_;
}

void RequestForms::remember(bool has_succeeded, bool has_started, Conversation::Ending ending,
                            Outcome& outcome) {
  if (was_forwarded()) {
    if (has_started) {
      remember_forwarded(has_succeeded, ending.warm_tokens, outcome);
    }
  } else if (has_succeeded) {
    ending.matters_to_router = remember_route(ending.warm_tokens, outcome);
    conversation_->remember(ending, outcome);
  } else if (conversation_) {
    conversation_->remember_failure(outcome);
  }
}

// Notes the model of a routed answer, if the router should keep to it. True if so.
bool RequestForms::remember_route(std::int64_t warm_tokens, const Outcome& outcome) {
  const chat::Message& shown = outcome.choices.front().message;
  const bool matters = !outcome.route.task.empty() && (warm_tokens >= kSmallestCachedPrompt ||
                                                       !chat::tool_calls_of(shown).empty());
  if (matters && forwarder_) {
    forwarder_->remember_route(shown, outcome.route, warm_tokens);
  }
  return matters;
}

// Most forwarded answers leave nothing, and their history is never read.
void RequestForms::remember_forwarded(bool has_succeeded, std::int64_t warm_tokens,
                                      Outcome& outcome) {
  outcome.choices = forwarder_->answer();
  remember_route(warm_tokens, outcome);
  if (has_succeeded && forwarder_->answer_has_state()) {
    outcome.transcript = {outcome.choices.front().message};
  }
  if ((!outcome.transcript.empty() || forwarder_->note_answer()) && translate()) {
    conversation_->remember({.warm_tokens = warm_tokens}, outcome);
  }
}

}  // namespace sandgate::pipeline

#include "gateway/pipeline/forwarder.h"

#include <utility>

#include "common/log.h"
#include "gateway/pipeline/history.h"
#include "gateway/providers/forwarding/fit.h"
#include "gateway/providers/forwarding/turns.h"
#include "router/router.h"

namespace sandgate::pipeline {
namespace {

constexpr std::size_t kTurnsToRoute = 16;  // More than the router reads.

std::string route_key(const std::string& opening, const std::string& text,
                      const std::string& first_call_id) {
  const std::string id = key_of_id(first_call_id);
  return "route/" + (id.empty() ? key_of_gist(opening, text) : id);
}

// OpenAI reads encrypted reasoning only for the account that it was made for, and Claude only after
// the prompt that it followed.
bool is_about_foreign_reasoning(const std::optional<upstream::Refusal>& refusal) {
  return refusal && (refusal->body.contains("invalid_encrypted_content") ||
                     refusal->body.contains("bound to a different"));
}

}  // namespace

Forwarder::Forwarder(const Context& context, const Caller& caller, const RunOptions& options,
                     chat::Request outline)
    : context_(context),
      caller_(caller),
      options_(options),
      outline_(std::move(outline)),
      size_(PromptSize::of(client().request())),
      opening_(forwarding::opening_of(client().request())) {}

chat::Request Forwarder::request_to_route() const {
  chat::Request routed = outline_;
  if (!router::parse_mode(routed.model)) {
    return routed;
  }
  const forwarding::NativeRequest& request = client().request();
  routed.messages.push_back(chat::text_message(chat::Role::kSystem, system_text_of(request)));
  for (std::string& text : last_user_turns(request, kTurnsToRoute)) {
    routed.messages.push_back(chat::text_message(chat::Role::kUser, std::move(text)));
  }
  if (forwarding::ends_in_tool_results(request)) {
    routed.messages.push_back({.role = chat::Role::kUser, .parts = {{chat::ToolResult{}}}});
  } else if (forwarding::ends_in_answer(request)) {
    routed.messages.push_back({.role = chat::Role::kAssistant});
  }
  for (std::string& name : forwarding::names_of_client_tools(request)) {
    routed.tools.push_back({.name = std::move(name)});
  }
  routed.reasoning.adaptive = !forwarding::leaves_reasoning_open(request);
  return routed;
}

Receipt Forwarder::call(const router::ModelPtr& model, const std::string& routed_effort,
                        Spendable spendable, Narrator& narrator) {
  outline_.reasoning.routed_effort = routed_effort;
  step_aside();
  client().model = model;
  const forwarding::NativeRequest& request = client().request();
  const PaidCall paid{caller_,   options_.request_id, outline_,           size_, *model,
                      spendable, request.is_regional, request.may_compact};
  ForwardedReceipt done = forward_and_settle(context_, {paid, client(), opening_}, narrator);
  if (is_about_foreign_reasoning(client().refusal)) {
    done = forward_and_settle(context_, {paid, client(), opening_, true}, narrator);
  }
  decoded_ = std::move(done.choices);
  return done.receipt;
}

void Forwarder::step_aside() {
  client().forwarded.reset();
  client().refusal.reset();
}

std::optional<StoredTurn> Forwarder::last_route() const {
  const std::optional<forwarding::AnswerGist> last = last_answer_of(client().request());
  std::optional<StoredTurn> turn;
  if (last && outline_.store && router::parse_mode(outline_.model)) {
    // Without it the router only chooses afresh.
    (void)context_.turns.read(caller_.user_id, [&](TurnReader& reader) -> Status {
      TRY(TurnLookup found, reader.find(route_key(opening_, last->text, last->first_call_id)));
      if (const std::string id = key_of_id(last->first_call_id); !found.turn && !id.empty()) {
        TRY(found, reader.find(id));  // A named model's answer, kept for its reasoning.
      }
      turn = std::move(found.turn);
      return {};
    });
  }
  return turn;
}

void Forwarder::remember_route(const chat::Message& answer, const RouteInfo& route,
                               std::int64_t warm_tokens) const {
  if (!outline_.store) {
    return;
  }
  const std::vector<const chat::ToolCall*> calls = chat::tool_calls_of(answer);
  const Status stored = context_.turns.put(
      caller_.user_id,
      route_key(opening_, chat::text_of(answer), calls.empty() ? "" : calls.front()->id), {},
      {.model = route.model,
       .warm_tokens = warm_tokens,
       .time = system_clock().now(),
       .effort = route.effort});
  if (!stored) {
    log::warn("turn_not_stored", {{"error", stored.error().message}});
  }
}

std::vector<chat::Choice> Forwarder::answer() const {
  if (decoded_) {
    return *decoded_;
  }
  std::vector<chat::Choice> choices;
  for (const forwarding::ChoiceNotes& notes : client().forwarded->notes().choices) {
    chat::Message& message = choices.emplace_back().message;
    message.parts.push_back({chat::Text{notes.text}});
    if (notes.is_cut_off) {
      choices.back().finish.reason = chat::FinishReason::kLength;
    }
    if (notes.has_calls) {
      message.parts.push_back(
          {chat::ToolCall{.id = notes.first_call_id, .arguments = notes.first_call_arguments}});
    }
    if (notes.has_refusal) {
      message.parts.push_back({chat::Refusal{}});
    }
  }
  return choices;
}

bool Forwarder::answer_has_state() const {
  return decoded_ && has_hidden_content({decoded_->front().message});
}

bool Forwarder::note_answer() const {
  bool may_have_twin = false;
  for (const forwarding::ChoiceNotes& notes : client().forwarded->notes().choices) {
    if (key_of_id(notes.first_call_id).empty() && (notes.has_calls || !notes.text.empty())) {
      context_.turns.note_forwarded(caller_.user_id, key_of_gist(opening_, notes.text));
      may_have_twin = true;
    }
  }
  // Asked after the note is made, so that of two twins that end together, one sees the other.
  return may_have_twin && context_.turns.has_used_loop(caller_.user_id).value_or(true);
}

}  // namespace sandgate::pipeline

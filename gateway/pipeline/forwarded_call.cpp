#include "gateway/pipeline/forwarded_call.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "gateway/pipeline/call_hold.h"
#include "gateway/pipeline/departure.h"
#include "gateway/pipeline/format_guard.h"
#include "gateway/providers/forwarding/fit.h"
#include "gateway/providers/forwarding/forwarded_request.h"
#include "gateway/providers/openai_format/responses_usage.h"

namespace sandgate::pipeline {
namespace {

class Relay final : public upstream::RelayListener {
 public:
  Relay(const Context& context, const ForwardedCall& call, Narrator& narrator, Started started)
      : context_(context),
        call_(call),
        client_(call.client),
        narrator_(narrator),
        started_(std::move(started)),
        departure_(context, call.paid) {}

  void on_head(const upstream::ReplyHead& head) override {
    const router::Model& model = call_.paid.model;
    head_ = head;
    client_.forwarded = forwarding::ForwardedReply::make(client_.request(), model);
    if (forwarding::may_leave_state(client_.request(), model)) {
      decoder_ = context_.upstream.adapter_of(model)->make_decoder(call_.paid.request, model,
                                                                   forwarding::kMaxReplyPieceBytes);
      choices_.assign(call_.paid.request.choices, {});
    }
  }

  providers::Decoded<bool> on_bytes(std::string_view bytes) override {
    providers::Decoded<bool> had_output = client_.forwarded->feed(bytes, events_);
    pass_on();
    if (decoder_) {
      collect(decoder_->feed(bytes, deltas_));
    }
    return had_output;
  }

  providers::Decoded<void> on_end() override {
    providers::Decoded<void> finished = client_.forwarded->finish(events_);
    pass_on();
    if (decoder_) {
      collect(decoder_->finish(deltas_));
    }
    return finished;
  }

  [[nodiscard]] bool has_begun() const override { return has_begun_; }
  bool should_stop() override {
    return departure_.should_stop(departure_.has_happened() || narrator_.should_stop());
  }
  bool wants_another_attempt() override {
    return !departure_.has_happened() && !narrator_.should_stop();
  }

  void begin() {
    if (!std::exchange(has_begun_, true)) {
      std::ranges::copy(head_.dropped, std::back_inserter(started_.dropped_parameters));
      client_.on_head(head_);
      narrator_.on_begin(std::move(started_));
    }
  }

  [[nodiscard]] bool was_abandoned() const { return departure_.has_happened(); }
  std::optional<std::vector<chat::Choice>> take_choices() {
    return decoder_ ? std::optional(std::move(choices_)) : std::nullopt;
  }

 private:
  void pass_on() {
    if (!events_.empty()) {
      begin();
      client_.relay(events_);
      narrator_.note_sign_of_life();
      events_.clear();
    }
  }

  // The reply goes on without the decoder, if that cannot follow it.
  void collect(const providers::Decoded<void>& decoded) {
    for (const chat::Delta& delta : deltas_) {
      choices_.at(delta.choice).add(delta);
    }
    deltas_.clear();
    if (!decoded) {
      decoder_.reset();
    }
  }

  const Context& context_;
  const ForwardedCall& call_;
  NativeClient& client_;
  Narrator& narrator_;
  Started started_;
  Departure departure_;
  upstream::ReplyHead head_;
  std::string events_;
  bool has_begun_ = false;

  std::unique_ptr<providers::Decoder> decoder_;
  std::vector<chat::Delta> deltas_;
  std::vector<chat::Choice> choices_;
};

// The guard only checks here. The reply itself decides what waits.
class NoListener final : public AnswerListener {
  void on_begin(Started /*started*/) override {}
  void on_delta(chat::Delta /*delta*/) override {}
  bool should_stop() override { return false; }
};

void show_to_guard(const forwarding::ReplyNotes& notes, FormatGuard& guard) {
  int index = 0;
  for (const forwarding::ChoiceNotes& choice : notes.choices) {
    guard.on_delta({chat::TextDelta{choice.text}, index});
    guard.on_delta(
        {chat::Finish{choice.is_whole ? chat::FinishReason::kStop : chat::FinishReason::kLength},
         index++});
  }
}

TokenUsage estimate_from(const forwarding::ReplyNotes& notes, const PromptSize& size) {
  return {.input = size.estimated_tokens(),
          .output = std::max(notes.output_pieces, estimate_tokens(notes.output_bytes)),
          .web_searches = notes.searches,
          .web_fetches = notes.fetches,
          .image_tool_output = notes.images * providers::kUsualDrawnImageTokens};
}

}  // namespace

ForwardedReceipt forward_and_settle(const Context& context, const ForwardedCall& call,
                                    Narrator& narrator) {
  const PaidCall& paid = call.paid;
  NativeClient& client = call.client;
  client.forwarded = forwarding::ForwardedReply::make(client.request(), paid.model);
  NoListener nobody;
  FormatGuard guard(paid.request, paid.model, nobody);
  if (Status checkable = guard.prepare({}); !checkable) {
    return {{.status = std::move(checkable), .another_model_may_help = true}};
  }
  Result<CallHold> hold =
      CallHold::take(context, paid, [&narrator] { return narrator.should_stop(); });
  if (!hold) {
    return {refused_hold(std::move(hold.error()))};
  }
  const providers::WireRequest wire =
      forwarding::write_forwarded(client.request(), paid.model,
                                  {.output_cap = hold->output_cap(),
                                   .hosted = hold->tools(),
                                   .has_service_tier = hold->has_service_tier(),
                                   .omits_reasoning = call.omits_reasoning,
                                   .routed_effort = paid.request.reasoning.routed_effort});
  Started started = hold->start();
  std::ranges::copy(wire.dropped, std::back_inserter(started.dropped_parameters));

  Relay relay(context, call, narrator, std::move(started));
  upstream::CallReport report = context.upstream.relay(
      {.request = wire, .affinity = call.opening, .is_stream = paid.request.stream}, paid.model,
      paid.caller.account_id, relay);
  const forwarding::ReplyNotes& notes = client.forwarded->notes();
  report.metering = notes.metering;
  Receipt receipt = hold->settle(report, relay.has_begun(), estimate_from(notes, paid.size));
  if (paid.request.format.kind != chat::OutputFormat::Kind::kText) {
    show_to_guard(notes, guard);
  }
  conclude(context, paid, report, guard, relay.was_abandoned(), receipt);
  if (receipt.status) {
    relay.begin();
  }
  client.refusal = std::move(report.refusal);
  return {std::move(receipt), relay.take_choices()};
}

}  // namespace sandgate::pipeline

// A forwarded reply of Chat Completions, from any of the servers that speak it.
#include <algorithm>
#include <utility>

#include "gateway/http/errors.h"
#include "gateway/providers/decoding/finish_reasons.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/forwarding/forwarded_reply.h"
#include "gateway/providers/forwarding/speakers.h"
#include "gateway/providers/openai_format/format_adapter.h"
#include "gateway/providers/openai_format/usage_counters.h"

namespace sandgate::forwarding {
namespace {

// Groq and Moonshot have places of their own in a stream.
JsonView usage_in(JsonView chunk) {
  for (const JsonView holder : {chunk, chunk["x_groq"], chunk["choices"].front()}) {
    if (holder["usage"].is_object()) {
      return holder["usage"];
    }
  }
  return {};
}

class ForwardedChat final : public ForwardedReply {
 public:
  ForwardedChat(const NativeRequest& request, const router::Model& model)
      : ForwardedReply(request, model),
        server_(format_adapter_of(model)),
        wants_usage_chunk_(request.root["stream_options"]["include_usage"].is_true()) {}

  std::string failure(const Error& error, const Totals& totals, bool may_quote) override {
    const std::string quoted = may_quote && has_output() ? quoted_error(totals) : "";
    if (quoted.empty()) {
      return event_text({}, with_totals(http::openai_error(error).dump(), totals));
    }
    // An error that follows the finish reason is followed by the usual end.
    return ending_with_totals(ending_.size(), totals) + quoted +
           (ending_.empty() ? "" : event_text({}, "[DONE]"));
  }

 private:
  providers::Decoded<Part> read_event(JsonView data, RawEvent& event) override {
    const std::int64_t pieces_before = notes_.output_pieces;
    TRY_DECODE(read_chunk(data, event));
    const bool has_usage = usage_in(data).exists();
    const bool has_choices = !data["choices"].is_empty();
    // A chunk without choices breaks clients that did not ask for one.
    if (has_usage && !has_choices && !wants_usage_chunk_) {
      hidden_usage_ = usage_in(data).raw();
      return Part::kOmitted;
    }
    const bool is_output = notes_.output_pieces > pieces_before;
    if (!failed_ending_ && !std::ranges::all_of(notes_.choices, &ChoiceNotes::has_ended)) {
      return is_output ? Part::kOutput : Part::kFiller;
    }
    if (has_usage || (has_choices && !carrier_has_usage_)) {
      carrier_ = ending_.size();
      carrier_has_usage_ = has_usage;
    }
    return Part::kEnding;
  }

  providers::Decoded<void> read_whole(JsonView body) override {
    TRY_DECODE(read_chunk(body, {}));
    return check_end();
  }

  providers::Decoded<void> check_end() override {
    // Usage that came before the last of the text does not cover it.
    notes_.metering.is_final =
        notes_.metering.has_input && pieces_at_usage_ == notes_.output_pieces;
    if (failed_ending_) {
      return std::unexpected(*failed_ending_);
    }
    if (!std::ranges::all_of(notes_.choices, &ChoiceNotes::has_ended)) {
      return providers::cut_off_reply();
    }
    return {};
  }

  std::string close_stream(const Totals& totals) override {
    Totals shown = totals;
    if (!hidden_usage_.empty()) {
      shown.usage = tree_of(reread(hidden_usage_));
      shown.usage.set("cost", totals.usage["cost"]);
    }
    return ending_with_totals(carrier_, shown) + event_text({}, "[DONE]");
  }

  providers::Decoded<void> read_chunk(JsonView chunk, const RawEvent& event) {
    const bool has_error = chunk.has("error") || chunk["object"].is("error");
    JsonView failed = has_error ? chunk : JsonView();
    for (const JsonView choice : chunk["choices"]) {
      const auto index = static_cast<std::size_t>(choice["index"].integer().value_or(0));
      if (!has_error && index < notes_.choices.size()) {
        read_choice(choice, notes_.choices[index]);
        failed = choice.has("error") ? choice : failed;
      }
    }
    // A failure may still bring the usage.
    read_usage(chunk);
    if (failed.exists()) {
      return std::unexpected(fault_in(failed, has_error ? event : RawEvent()));
    }
    return {};
  }

  void read_choice(JsonView choice, ChoiceNotes& notes) {
    const bool is_whole = choice.has("message") && !choice.has("delta");
    const JsonView message = choice[is_whole ? "message" : "delta"];
    message["content"].append_text(notes.text);
    count_output(message["content"]);
    for (const JsonView part : message["content"]) {
      part["text"].append_text(notes.text);
      count_output(part["text"]);
    }
    count_output(message["refusal"]);
    count_output(
        message[message["reasoning_content"].text_bytes() > 0 ? "reasoning_content" : "reasoning"]);
    notes.has_refusal = notes.has_refusal || message["refusal"].text_bytes() > 0;
    for (const JsonView call : message["tool_calls"]) {
      if (!std::exchange(notes.has_calls, true)) {
        notes.first_call_id = call["id"].text();
      }
      const bool is_first = call["id"].text_bytes() > 0 ? call["id"].is(notes.first_call_id)
                                                        : call["index"].integer() == 0;
      if (is_first) {
        call["function"]["arguments"].append_text(notes.first_call_arguments);
      }
      count_call(call.has("custom") ? call["custom"] : call["function"]);
    }
    count_call(message["function_call"]);
    if (is_whole || choice["finish_reason"].text_bytes() > 0) {
      read_finish(choice, notes);
    }
  }

  void count_call(JsonView call) {
    for (const std::string_view key : {"name", "arguments", "input"}) {
      count_output(call[key]);
    }
  }

  // A reason that is not known passes. One that is known as a failure is no success.
  void read_finish(JsonView choice, ChoiceNotes& notes) {
    notes.has_ended = true;
    notes.is_cut_off = choice["finish_reason"].is("length");
    notes.has_refusal = notes.has_refusal || choice["finish_reason"].is("content_filter");
    notes.is_whole = !notes.has_refusal && !notes.has_calls &&
                     (choice["finish_reason"].is("stop") || !choice.has("finish_reason"));
    for (const std::string_view key : {"finish_reason", "native_finish_reason"}) {
      const auto ending = providers::read_ending("stop", choice[key].text());
      notes.is_whole = notes.is_whole && ending == chat::FinishReason::kStop;
      if (!ending) {
        // The usage follows in an event of its own, so the failure waits for the end of the reply.
        failed_ending_ = ending.error();
      }
    }
  }

  void read_usage(JsonView chunk) {
    providers::Metering& metering = notes_.metering;
    if (const JsonView tier = chunk["service_tier"]; tier.is_string()) {
      tier_ = parse_service_tier(tier.text());
    }
    if (const JsonView usage = usage_in(chunk); usage.exists()) {
      const Json counters = tree_of(usage);
      counters_.update(counters);
      if (server_.rules(model_).has_unlisted_tokens) {
        counters_.add_unlisted(counters);
      }
      metering.usage = counters_.usage();
      // A server that does not count writes zeros.
      metering.has_input = metering.usage.total_input() > 0;
      metering.is_final =
          metering.has_input && std::ranges::all_of(notes_.choices, &ChoiceNotes::has_ended);
      server_.read_cost(counters, metering);
      pieces_at_usage_ = notes_.output_pieces;
    }
    metering.usage.service_tier = tier_.value_or(ServiceTier::kStandard);
  }

  const providers::OpenAiFormatAdapter& server_;
  bool wants_usage_chunk_;
  providers::UsageCounters counters_;
  std::optional<ServiceTier> tier_;
  std::int64_t pieces_at_usage_ = 0;
  std::string hidden_usage_;
  std::optional<providers::ProviderFault> failed_ending_;
  std::size_t carrier_ = 0;
  bool carrier_has_usage_ = false;
};

}  // namespace

std::unique_ptr<ForwardedReply> make_forwarded_chat(const NativeRequest& request,
                                                    const router::Model& model) {
  return std::make_unique<ForwardedChat>(request, model);
}

}  // namespace sandgate::forwarding

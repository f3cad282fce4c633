// A forwarded reply of Anthropic's Messages API.
#include <utility>

#include "gateway/http/errors.h"
#include "gateway/providers/anthropic/usage.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/forwarding/forwarded_reply.h"

namespace sandgate::forwarding {
namespace {

class ForwardedMessages final : public ForwardedReply {
 public:
  ForwardedMessages(const NativeRequest& request, const router::Model& model)
      : ForwardedReply(request, model) {}

  std::string failure(const Error& error, const Totals& totals, bool may_quote) override {
    const std::string quoted = may_quote ? quoted_error(totals) : "";
    return quoted.empty()
               ? event_text("error", with_totals(http::anthropic_error(error).dump(), totals))
               : quoted;
  }

 private:
  providers::Decoded<Part> read_event(JsonView data, RawEvent& event) override {
    const JsonView type = data["type"];
    if (type.is("content_block_delta")) {
      const JsonView delta = data["delta"];
      delta["text"].append_text(answer().text);
      for (const std::string_view key : {"text", "thinking", "partial_json"}) {
        count_output(delta[key]);
      }
      return Part::kOutput;
    }
    if (type.is("content_block_start")) {
      const JsonView block = data["content_block"];
      read_block(block);
      // A text that is opened and still empty is no reason to give up retries and fallbacks.
      const bool is_blank = block["text"].is("") || block["thinking"].is("");
      return is_blank ? Part::kFiller : Part::kOutput;
    }
    if (type.is("message_start")) {
      providers::read_anthropic_usage(tree_of(data["message"]["usage"]), notes_.metering);
    } else if (type.is("message_delta")) {
      read_ending(data["delta"], data["usage"]);
      if (data["delta"].has("stop_reason")) {
        carrier_ = ending_.size();
        return Part::kEnding;
      }
    } else if (type.is("error") || data.has("error")) {
      return std::unexpected(fault_in(data, event));
    }
    return Part::kFiller;
  }

  providers::Decoded<void> read_whole(JsonView body) override {
    if (body.has("error")) {
      return std::unexpected(fault_in(body));
    }
    for (const JsonView block : body["content"]) {
      read_block(block);
    }
    read_ending(body, body["usage"]);
    return check_end();
  }

  providers::Decoded<void> check_end() override {
    return answer().has_ended ? providers::Decoded<void>() : providers::cut_off_reply();
  }

  std::string close_stream(const Totals& totals) override {
    const bool lacks_stop = carrier_ + 1 == ending_.size();
    return ending_with_totals(carrier_, totals) +
           (lacks_stop ? event_text("message_stop", R"({"type":"message_stop"})") : "");
  }

  void read_block(JsonView block) {
    const JsonView type = block["type"];
    has_blocks_ = true;
    count_output(block["text"]);
    count_output(block["thinking"]);
    block["text"].append_text(answer().text);
    if (type.is("tool_use") && !std::exchange(answer().has_calls, true)) {
      answer().first_call_id = block["id"].text();
    }
    count_output(block["name"]);
    notes_.searches += type.is("web_search_tool_result") && block["content"].is_array() ? 1 : 0;
    notes_.fetches += type.is("web_fetch_tool_result") ? 1 : 0;
  }

  void read_ending(JsonView ending, JsonView usage) {
    providers::Metering& metering = notes_.metering;
    providers::read_anthropic_usage(tree_of(usage), metering);
    const JsonView reason = ending["stop_reason"];
    if (reason.is_null()) {
      return;
    }
    metering.is_final = metering.has_input && usage.has("output_tokens");
    answer().has_ended = true;
    answer().has_refusal = reason.is("refusal");
    answer().is_whole = reason.is_any({"end_turn", "stop_sequence"});
    if (reason.is("refusal") && !has_blocks_ && metering.usage.output == 0 &&
        !providers::is_billed_without_output(ending["stop_details"]["category"].text())) {
      metering.reported_cost = 0;
    }
  }

  ChoiceNotes& answer() { return notes_.choices.front(); }

  std::size_t carrier_ = 0;
  bool has_blocks_ = false;
};

}  // namespace

std::unique_ptr<ForwardedReply> make_forwarded_messages(const NativeRequest& request,
                                                        const router::Model& model) {
  return std::make_unique<ForwardedMessages>(request, model);
}

}  // namespace sandgate::forwarding

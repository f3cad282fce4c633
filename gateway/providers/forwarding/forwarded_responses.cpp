// A forwarded reply of OpenAI's Responses API.
#include <utility>

#include "common/crypto.h"
#include "gateway/http/errors.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/forwarding/forwarded_reply.h"
#include "gateway/providers/openai_format/responses_usage.h"

namespace sandgate::forwarding {
namespace {

class ForwardedResponses final : public ForwardedReply {
 public:
  ForwardedResponses(const NativeRequest& request, const router::Model& model)
      : ForwardedReply(request, model) {}

  std::string whole(const Totals& totals) override {
    return request_.outline.stream ? with_totals(response_, totals) : ForwardedReply::whole(totals);
  }

  std::string failure(const Error& error, const Totals& totals, bool may_quote) override {
    std::string out;
    if (!has_output() || response_.empty()) {
      out = announce();
    }
    // The event's type has these fields flat, but the SDKs raise only for a nested `error`.
    Json event = http::openai_error(error);
    if (may_quote && !quoted_error(totals).empty()) {
      event.set("error", providers_error_);
    }
    for (const char* key : {"code", "message", "param"}) {
      event.set(key, Json(event["error"][key]));
    }
    const char* code = error.code == Code::kRateLimited ? "rate_limit_exceeded" : "server_error";
    Json response = tree_of(reread(with_totals(response_, totals)));
    response.set("status", "failed");
    response.set("usage", totals.usage);
    response.set("error", Json::object({{"code", code}, {"message", event["message"]}}));
    out += own_event("error", std::move(event));
    return out + own_event("response.failed", Json::object({{"response", std::move(response)}}));
  }

 private:
  providers::Decoded<Part> read_event(JsonView data, RawEvent& event) override {
    const std::string type = data["type"].text();
    if (type == "error") {
      providers_error_ = tree_of(data.has("error") ? data["error"] : data);
      providers::ProviderFault fault = fault_in(data, event);
      if (!has_output()) {
        return std::unexpected(std::move(fault));
      }
      fault_ = std::move(fault);  // The usage may follow, in `response.failed`.
      return Part::kOmitted;
    }
    if (type == "response.completed" || type == "response.incomplete" ||
        type == "response.failed") {
      response_ = data["response"].raw();
      TRY_DECODE(read_response(data["response"], event));
      return Part::kEnding;
    }
    next_number_ = data["sequence_number"].integer().value_or(next_number_) + 1;
    if (data["response"].is_object()) {
      show_as_stored(data, event);
      return Part::kFiller;
    }
    return read_progress(type, data);
  }

  Part read_progress(std::string_view type, JsonView data) {
    if (type.ends_with(".delta")) {
      count_output(data["delta"]);
      return data["delta"].is("") ? Part::kFiller : Part::kOutput;
    }
    const JsonView item = data["item"];
    if (type == "response.output_item.done") {
      count_use(item);
      return Part::kOutput;
    }
    // A text that is opened and still empty is no reason to give up retries and fallbacks.
    const bool is_call = item.exists() && !item["type"].is_any({"message", "reasoning"});
    count_output(item["name"]);
    return is_call || type.contains("_call.") ? Part::kOutput : Part::kFiller;
  }

  providers::Decoded<void> read_whole(JsonView body) override { return read_response(body, {}); }

  providers::Decoded<void> check_end() override {
    if (fault_) {
      return std::unexpected(*fault_);
    }
    return notes_.choices.front().has_ended ? providers::Decoded<void>()
                                            : providers::cut_off_reply();
  }

  std::string close_stream(const Totals& totals) override {
    const std::string response = whole(totals);
    const JsonView last = reread(ending_.front().data());
    JsonEdits edits;
    edits.replace(last["response"], response);
    return ending_.front().with_data(edits.apply(last));
  }

  void add_totals(JsonView holder, const Totals& totals, JsonEdits& edits) const override {
    ForwardedReply::add_totals(holder, totals, edits);
    add_thread(holder, totals.is_stored, edits);
  }

  void add_thread(JsonView response, bool is_stored, JsonEdits& edits) const {
    if (request_.outline.store) {
      edits.set(response, "store", is_stored ? "true" : "false");
    }
    if (const JsonView previous = request_.root["previous_response_id"]; previous.is_string()) {
      edits.set(response, "previous_response_id", std::string(previous.raw()));
    }
  }

  void show_as_stored(JsonView data, RawEvent& event) {
    response_ = data["response"].raw();
    JsonEdits edits;
    add_thread(data["response"], true, edits);
    event.text = event.with_data(edits.apply(data));
  }

  providers::Decoded<void> read_response(JsonView response, const RawEvent& event) {
    ChoiceNotes& answer = notes_.choices.front();
    if (!response["output"].is_empty()) {
      notes_.searches = notes_.images = 0;
    }
    for (const JsonView item : response["output"]) {
      count_use(item);
      read_item(item, answer);
    }
    Json counts;
    for (const std::string_view key : {"usage", "tool_usage", "service_tier"}) {
      counts.set(key, tree_of(response[key]));
    }
    providers::read_responses_usage(counts, {notes_.searches, notes_.images}, notes_.metering);
    const JsonView status = response["status"];
    if (fault_) {
      return std::unexpected(*fault_);
    }
    if (response.has("error") || status.is("failed")) {
      providers_error_ = tree_of(response["error"]);
      return std::unexpected(fault_in(response, event));
    }
    answer.has_ended = status.is_any({"completed", "incomplete"});
    answer.is_cut_off = status.is("incomplete");
    answer.is_whole = status.is("completed") && !answer.has_calls && !answer.has_refusal;
    return check_end();
  }

  void read_item(JsonView item, ChoiceNotes& answer) {
    if (item.has("call_id") && !std::exchange(answer.has_calls, true)) {
      answer.first_call_id = item["call_id"].text();
      answer.first_call_arguments = item["arguments"].text();
    }
    for (const JsonView part : item["content"]) {
      answer.has_refusal = answer.has_refusal || part["type"].is("refusal");
      if (part["type"].is("output_text")) {
        part["text"].append_text(answer.text);
      }
    }
    if (!request_.outline.stream) {
      notes_.output_bytes += std::ssize(item["content"].raw()) + item["arguments"].text_bytes();
    }
  }

  void count_use(JsonView item) {
    const JsonView action = item["action"]["type"];
    const bool is_search = item["type"].is("web_search_call") && !item["status"].is("failed");
    notes_.searches += is_search && (action.is_null() || action.is("search")) ? 1 : 0;
    notes_.images += item["type"].is("image_generation_call") && item.has("result") ? 1 : 0;
  }

  // The client has seen nothing of the provider's, and needs these events before any other.
  std::string announce() {
    const Json response = Json::object({{"id", new_id("resp")},
                                        {"object", "response"},
                                        {"created_at", system_clock().now() / kSecond},
                                        {"model", model_.id},
                                        {"status", "in_progress"},
                                        {"output", Json::array()},
                                        {"tools", Json::array()},
                                        {"tool_choice", "auto"},
                                        {"parallel_tool_calls", true}});
    response_ = response.dump();
    next_number_ = 0;
    return own_event("response.created", Json::object({{"response", response}}));
  }

  std::string own_event(std::string_view type, Json event) {
    event.set("type", type);
    event.set("sequence_number", next_number_++);
    return event_text(type, event.dump());
  }

  std::string response_;  // As the stream last showed it.
  std::int64_t next_number_ = 0;
  Json providers_error_;
  std::optional<providers::ProviderFault> fault_;
};

}  // namespace

std::unique_ptr<ForwardedReply> make_forwarded_responses(const NativeRequest& request,
                                                         const router::Model& model) {
  return std::make_unique<ForwardedResponses>(request, model);
}

}  // namespace sandgate::forwarding

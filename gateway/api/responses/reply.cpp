// The reply of POST /v1/responses.
#include "gateway/api/dialect/reply.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "common/text.h"
#include "gateway/api/dialect/block_sequence.h"
#include "gateway/api/dialect/citations.h"
#include "gateway/api/dialect/usage.h"
#include "gateway/api/responses/client_calls.h"
#include "gateway/api/responses/code_items.h"
#include "gateway/api/responses/hosted_items.h"
#include "gateway/api/responses/output.h"
#include "gateway/http/errors.h"

namespace sandgate::api {
namespace {

using Form = ClientTool::Form;
using Kind = Block::Kind;

// How a stream names the events of one kind of block, and where these hold its whole text.
struct BlockNames {
  std::string_view id_prefix;
  std::string_view text_event;  // Followed by ".delta" and ".done".
  std::string_view text_key;
  std::string_view part_event;  // Followed by ".added" and ".done". A call has no parts.
  std::string_view index_key;
};

BlockNames names_of(Kind kind) {
  switch (kind) {
    case Kind::kReasoning:
      return {"rs", "reasoning_summary_text", "text", "reasoning_summary_part", "summary_index"};
    case Kind::kRefusal:
      return {"msg", "refusal", "refusal", "content_part", "content_index"};
    case Kind::kToolCall:
      return {"fc", "function_call_arguments", "arguments"};
    case Kind::kText:
      break;
  }
  return {"msg", "output_text", "text", "content_part", "content_index"};
}

Json part_json(const Block& block, const Json& logprobs, const Json& annotations) {
  if (block.kind == Kind::kReasoning) {
    return Json::object({{"type", "summary_text"}, {"text", block.text}});
  }
  if (block.kind == Kind::kRefusal) {
    return Json::object({{"type", "refusal"}, {"refusal", block.text}});
  }
  return Json::object({{"type", "output_text"},
                       {"text", block.text},
                       {"annotations", annotations},
                       {"logprobs", logprobs}});
}

const char* status_of(const Block& block) { return block.is_cut_off ? "incomplete" : "completed"; }

Json item_json(const Block& block, const std::string& id, const char* status, Json parts) {
  if (block.kind == Kind::kReasoning) {
    return Json::object({{"id", id}, {"type", "reasoning"}, {"summary", std::move(parts)}});
  }
  return Json::object({{"id", id},
                       {"type", "message"},
                       {"status", status},
                       {"role", "assistant"},
                       {"content", std::move(parts)}});
}

void add_tool_usage(Json& response, const TokenUsage& usage) {
  const std::int64_t image_input = usage.image_tool_text_input + usage.image_tool_image_input;
  if (usage.web_searches == 0 && image_input + usage.image_tool_output == 0) {
    return;
  }
  Json& tools = response.slot("tool_usage");
  tools.set("web_search", Json::object({{"num_requests", usage.web_searches}}));
  tools.set(
      "image_gen",
      Json::object(
          {{"input_tokens", image_input},
           {"input_tokens_details", Json::object({{"text_tokens", usage.image_tool_text_input},
                                                  {"image_tokens", usage.image_tool_image_input}})},
           {"output_tokens", usage.image_tool_output},
           {"output_tokens_details",
            Json::object({{"text_tokens", 0}, {"image_tokens", usage.image_tool_output}})},
           {"total_tokens", image_input + usage.image_tool_output}}));
}

// Empty for a whole answer.
std::string_view incomplete_reason(chat::FinishReason reason) {
  if (reason == chat::FinishReason::kLength) {
    return "max_output_tokens";
  }
  return reason == chat::FinishReason::kContentFilter ? "content_filter" : "";
}

class ResponsesReply : public Reply, private BlockWriter {
 public:
  ResponsesReply(http::Exchange& exchange, const ParsedChat& parsed, ResponsesReplyOptions options)
      : exchange_(exchange),
        options_(std::move(options)),
        stream_(parsed.request.stream),
        model_(parsed.request.model),
        hosted_(output_, options_.client_tools, parsed),
        files_(exchange, *options_.container_files, options_.public_url, parsed.code_outputs),
        code_(output_, files_, parsed.request.sandbox.tool) {}

  void begin(const pipeline::Started& started) override {
    model_ = started.route.model;
    files_.set_container(started.workspace);
    announce();
  }

  void add(const pipeline::Event& event) override {
    if (const auto* delta = event.as<chat::Delta>()) {
      // Reasoning without text has nothing to show, and its state stays in the gateway.
      const auto* reasoning = delta->as<chat::ReasoningDelta>();
      if (reasoning == nullptr || !reasoning->text.empty()) {
        blocks_.add(*delta);
      }
    } else {
      blocks_.flush();
      code_.add(event);
    }
  }

  void finish(const pipeline::Outcome& outcome) override {
    const std::string_view reason = incomplete_reason(outcome.choices.front().finish.reason);
    files_.cite_next(outcome.files);
    blocks_.flush(!reason.empty());
    hosted_.flush();
    if (!outcome.sealed_turn.empty()) {
      add_sealed_turn(outcome.sealed_turn);
    }
    Json response = whole_response(outcome, reason.empty() ? "completed" : "incomplete");
    if (reason.empty()) {
      response.set("completed_at", system_clock().now() / kSecond);
    } else {
      response.set("incomplete_details", Json::object({{"reason", reason}}));
    }
    if (options_.store && !options_.store(response, outcome)) {
      response.set("store", false);
    }
    if (stream_) {
      output_.write(reason.empty() ? "response.completed" : "response.incomplete",
                    Json::object({{"response", std::move(response)}}));
    } else {
      exchange_.send_json(response);
    }
  }

  void fail(const pipeline::Outcome& outcome) override {
    if (!output_.has_written()) {
      announce();
    }
    has_failed_ = true;
    blocks_.flush(true);
    hosted_.flush();
    const Error& error = outcome.status.error();
    // The event's type has these fields flat, but the SDKs raise only for a nested `error`.
    Json event = http::openai_error(error);
    for (const char* key : {"code", "message", "param"}) {
      event.set(key, Json(event["error"][key]));
    }
    output_.write("error", std::move(event));
    Json response = whole_response(outcome, "failed");
    const char* code = error.code == Code::kRateLimited ? "rate_limit_exceeded" : "server_error";
    response.set("error", Json::object({{"code", code}, {"message", error.message}}));
    response.set("store", false);
    output_.write("response.failed", Json::object({{"response", std::move(response)}}));
  }

 private:
  void announce() {
    if (stream_) {
      const Json response = envelope(model_, "in_progress");
      output_.write("response.created", Json::object({{"response", response}}));
      output_.write("response.in_progress", Json::object({{"response", response}}));
    }
  }

  // Clients expect the answer to be the last item, but a stream has sent that by now.
  void add_sealed_turn(const std::string& sealed) {
    const Block reasoning{.kind = Kind::kReasoning};
    output_.name_next_item(names_of(reasoning.kind).id_prefix);
    Json item = item_json(reasoning, output_.item_id(), "completed", Json::array());
    output_.write_item("added", item);
    item.set("encrypted_content", sealed);
    output_.end_item(std::move(item));
    if (!stream_) {
      Json::Array& items = output_.items().edit_items();
      std::rotate(items.begin(), items.end() - 1, items.end());
    }
  }

  void open_block(const Block& block) override {
    if (block.kind == Kind::kToolCall) {
      open_call(block);
      return;
    }
    const BlockNames names = names_of(block.kind);
    logprobs_ = Json::array();
    annotations_ = Json::array();
    output_.name_next_item(names.id_prefix);
    output_.write_item("added", item_json(block, output_.item_id(), "in_progress", Json::array()));
    output_.write_about_item(names.part_event, "added",
                             block_event(block, "part", part_json(block, logprobs_, annotations_)));
  }

  void extend_block(const Block& block, const std::string& text, const Json& logprobs) override {
    for (const Json& entry : logprobs.items()) {
      logprobs_.push(entry);
    }
    // A custom tool's input can be taken out of its JSON only once that is whole.
    if (!stream_ || (block.kind == Kind::kToolCall && called_.form != Form::kFunction)) {
      return;
    }
    Json event = block_event(block, "delta", text);
    if (block.kind == Kind::kText) {
      event.set("logprobs", logprobs.items());
    }
    output_.write_about_item(names_of(block.kind).text_event, "delta", std::move(event));
  }

  void close_block(const Block& block) override {
    if (block.kind == Kind::kToolCall) {
      close_call(block);
      return;
    }
    const BlockNames names = names_of(block.kind);
    Json done = block_event(block, names.text_key, block.text);
    if (block.kind == Kind::kText) {
      done.set("logprobs", logprobs_);
      cite_files(block);
    }
    output_.write_about_item(names.text_event, "done", std::move(done));
    const Json part = part_json(block, logprobs_, annotations_);
    output_.write_about_item(names.part_event, "done", block_event(block, "part", part));
    output_.end_item(item_json(block, output_.item_id(), status_of(block), Json::array({part})));
  }

  void cite_block(const Block& block) override {
    const chat::Citation& citation = block.citations.back();
    if (citation.url.empty()) {
      leave_out("citations");
      return;
    }
    Json annotation = url_citation_json(citation, block.text);
    annotation.set("type", "url_citation");
    annotate(block, std::move(annotation));
  }

  void cite_files(const Block& block) {
    Result<std::vector<Json>> citations = files_.citations_for(block.text);
    if (!citations) {  // The answer is paid for, so it goes out without them.
      leave_out("container_file_citation");
      return;
    }
    for (Json& citation : *citations) {
      annotate(block, std::move(citation));
    }
  }

  void annotate(const Block& block, Json annotation) {
    Json event = block_event(block, "annotation", annotation);
    event.set("annotation_index", annotations_.size());
    output_.write_about_item("output_text.annotation", "added", std::move(event));
    annotations_.push(std::move(annotation));
  }

  void add_hosted(const chat::Part& part) override { hosted_.add(part); }

  void leave_out(std::string_view what) override { add_dropped(what); }

  // The other forms have no events for their arguments, so their items wait until those are whole.
  [[nodiscard]] bool call_opens_at_once() const {
    return called_.form == Form::kFunction || called_.form == Form::kCustom;
  }

  Json call_json(const Block& block, const char* status) {
    CallItem call = call_item({.id = block.call_id, .arguments = block.text}, called_);
    output_.name_next_item(call.id_prefix);
    call.item.set("id", output_.item_id());
    call.item.set("status", status);
    return std::move(call.item);
  }

  void open_call(const Block& block) {
    const auto known = options_.client_tools.find(block.call_name);
    called_ = known == options_.client_tools.end() ? ClientTool{block.call_name} : known->second;
    if (call_opens_at_once()) {
      output_.write_item("added", call_json(block, "in_progress"));
    }
  }

  void close_call(const Block& block) {
    Json item = call_json(block, status_of(block));
    if (has_failed_) {
      // Codex runs a call as soon as it is told that the call is done, whatever its status.
      output_.items().push(std::move(item));
      return;
    }
    if (!call_opens_at_once()) {
      output_.write_item("added", call_json(block, "in_progress"));
    } else if (called_.form == Form::kCustom) {
      output_.write_about_item("custom_tool_call_input", "delta",
                               Json::object({{"delta", item["input"]}}));
      output_.write_about_item("custom_tool_call_input", "done",
                               Json::object({{"input", item["input"]}}));
    } else {
      const BlockNames names = names_of(block.kind);
      output_.write_about_item(
          names.text_event, "done",
          Json::object({{names.text_key, block.text}, {"name", called_.name}}));
    }
    output_.end_item(std::move(item));
  }

  static Json block_event(const Block& block, std::string_view key, Json value) {
    Json event = Json::object({{key, std::move(value)}});
    if (const std::string_view index_key = names_of(block.kind).index_key; !index_key.empty()) {
      event.set(index_key, 0);
    }
    return event;
  }

  [[nodiscard]] Json envelope(const std::string& model, const char* status) const {
    Json response = Json::object({{"id", options_.id},
                                  {"object", "response"},
                                  {"created_at", created_},
                                  {"model", model},
                                  {"status", status},
                                  {"error", nullptr},
                                  {"incomplete_details", nullptr},
                                  {"output", Json::array()},
                                  {"usage", nullptr}});
    for (const JsonMember& setting : options_.settings.members()) {
      response.set(setting.key, setting.value);
    }
    return response;
  }

  Json whole_response(const pipeline::Outcome& outcome, const char* status) {
    Json response = envelope(outcome.route.model.empty() ? model_ : outcome.route.model, status);
    response.set("output", std::move(output_.items()));
    response.set("usage", responses_usage_json(outcome));
    response.set("service_tier", service_tier_json(outcome.usage));
    add_tool_usage(response, outcome.usage);
    response.set("sandgate", extension(outcome));
    return response;
  }

  http::Exchange& exchange_;
  ResponsesReplyOptions options_;
  bool stream_;
  bool has_failed_ = false;
  std::string model_;
  std::int64_t created_ = system_clock().now() / kSecond;
  Json logprobs_;      // Of the open item.
  Json annotations_;   // Likewise.
  ClientTool called_;  // Likewise.
  ResponsesOutput output_{exchange_, stream_, options_.id};
  HostedItems hosted_;
  ShownFiles files_;
  CodeItems code_;
  BlockSequence blocks_{*this};
};

}  // namespace

Json responses_usage_json(const pipeline::Outcome& outcome) {
  const TokenUsage& usage = outcome.usage;
  return Json::object({
      {"input_tokens", usage.total_input()},
      {"input_tokens_details",
       Json::object({{"cached_tokens", usage.cache_read},
                     {"cache_write_tokens", usage.cache_write + usage.cache_write_1h}})},
      {"output_tokens", usage.output},
      {"output_tokens_details", Json::object({{"reasoning_tokens", usage.reasoning}})},
      {"total_tokens", usage.total_input() + usage.output},
      {"cost", cost_json(outcome.cost)},
  });
}

std::unique_ptr<Reply> make_responses_reply(http::Exchange& exchange, const ParsedChat& parsed,
                                            ResponsesReplyOptions options) {
  return std::make_unique<ResponsesReply>(exchange, parsed, std::move(options));
}

}  // namespace sandgate::api

// The reply of POST /v1/messages.
#include "gateway/api/dialect/reply.h"

#include <utility>

#include "common/crypto.h"
#include "gateway/api/dialect/block_sequence.h"
#include "gateway/api/dialect/usage.h"
#include "gateway/api/messages/code_blocks.h"
#include "gateway/api/messages/hosted_blocks.h"
#include "gateway/api/messages/output.h"
#include "gateway/http/errors.h"

namespace sandgate::api {
namespace {

using Kind = Block::Kind;

const char* stop_reason(const chat::Finish& finish, bool has_refusal) {
  switch (finish.reason) {
    case chat::FinishReason::kLength:
      return finish.is_paused ? "pause_turn" : "max_tokens";
    case chat::FinishReason::kToolCalls:
      return "tool_use";
    case chat::FinishReason::kContentFilter:
      return "refusal";
    case chat::FinishReason::kStop:
      break;
  }
  if (has_refusal) {
    return "refusal";
  }
  return finish.stop_sequence.empty() ? "end_turn" : "stop_sequence";
}

// An empty object would let a client run a call that was broken.
Json input_of(const std::string& arguments) {
  if (arguments.empty()) {
    return Json::object();
  }
  Result<Json> input = Json::parse(arguments);
  return input && input->is_object() ? std::move(*input)
                                     : Json::object({{kBrokenArguments, arguments}});
}

std::string signature_of(const Block& block) {
  const std::string& signature = block.anthropic_state["signature"].as_string();
  return signature.empty() ? std::string(kUnsignedThinking) : signature;
}

Json block_json(const Block& block, bool is_whole) {
  if (block.kind == Kind::kToolCall) {
    return Json::object({{"type", "tool_use"},
                         {"id", block.call_id},
                         {"name", block.call_name},
                         {"input", input_of(block.text)}});
  }
  if (block.kind != Kind::kReasoning) {
    return Json::object({{"type", "text"}, {"text", block.text}});
  }
  if (block.anthropic_state.has("redacted")) {
    return Json::object(
        {{"type", "redacted_thinking"}, {"data", block.anthropic_state["redacted"]}});
  }
  return Json::object({{"type", "thinking"},
                       {"thinking", block.text},
                       {"signature", is_whole ? signature_of(block) : ""}});
}

Json delta_json(Kind kind, const std::string& text) {
  if (kind == Kind::kToolCall) {
    return Json::object({{"type", "input_json_delta"}, {"partial_json", text}});
  }
  if (kind == Kind::kReasoning) {
    return Json::object({{"type", "thinking_delta"}, {"thinking", text}});
  }
  return Json::object({{"type", "text_delta"}, {"text", text}});
}

class MessagesReply : public Reply, private BlockWriter {
 public:
  MessagesReply(http::Exchange& exchange, const ParsedChat& parsed, Millis workspace_lifetime)
      : exchange_(exchange),
        workspace_lifetime_(workspace_lifetime),
        code_tool_(parsed.request.sandbox.tool),
        stream_(parsed.request.stream),
        shows_thinking_(parsed.request.reasoning.want_text) {}

  void begin(const pipeline::Started& started) override {
    // Clients that did not ask for thinking read content[0].text. Only Claude's own clients have
    // to expect a thinking block there.
    shows_thinking_ = shows_thinking_ || started.route.model.starts_with("anthropic/");
    workspace_lifetime_ = started.container_lifetime.value_or(workspace_lifetime_);
    if (stream_) {
      Json message = envelope(started.route.model);
      add_container(message, started.workspace);
      message.set("usage", Json::object({{"input_tokens", 0}, {"output_tokens", 0}}));
      output_.write("message_start", Json::object({{"message", std::move(message)}}));
    }
  }

  void add(const pipeline::Event& event) override {
    if (const auto* delta = event.as<chat::Delta>()) {
      // An empty text marks where a passage begins that Claude will cite.
      const auto* text = delta->as<chat::TextDelta>();
      ends_passage_ = ends_passage_ || (text != nullptr && text->text.empty());
      if (shows_thinking_ || delta->as<chat::ReasoningDelta>() == nullptr) {
        blocks_.add(*delta);
      }
    } else if (const auto* call = event.as<pipeline::ExecutionStarted>()) {
      blocks_.flush();
      output_.add_block(code_call_block(*call, code_tool_));
    } else if (const auto* execution = event.as<pipeline::ExecutionFinished>()) {
      output_.add_block(code_result_block(*execution, code_tool_));
    } else if (stream_) {
      output_.write("ping", Json::object({{"sandgate", progress_json(event)}}));
    }
  }

  void finish(const pipeline::Outcome& outcome) override {
    blocks_.flush();
    if (stream_) {
      Json last = Json::object({{"delta", Json::object()}});
      add_stop(last.slot("delta"), outcome);
      add_totals(last, outcome);
      output_.write("message_delta", std::move(last));
      output_.write("message_stop", Json::object());
      return;
    }
    Json message = envelope(outcome.route.model);
    message.set("content", output_.take_content());
    add_stop(message, outcome);
    add_totals(message, outcome);
    exchange_.send_json(message);
  }

  void fail(const pipeline::Outcome& outcome) override {
    Json body = http::anthropic_error(outcome.status.error());
    add_totals(body, outcome);
    exchange_.write_event("error", body);
  }

 private:
  void open_block(const Block& block) override {
    has_refusal_ = has_refusal_ || block.kind == Kind::kRefusal;
    ends_passage_ = false;
    output_.write_start(block_json(block, false));
  }

  void extend_block(const Block& block, const std::string& text,
                    const Json& /*logprobs*/) override {
    if (std::exchange(ends_passage_, false) && stream_ && block.kind == Kind::kText) {
      output_.end_block({});
      output_.write_start(block_json({}, false));
    }
    output_.write_delta(delta_json(block.kind, text));
  }

  // A stream cannot take back text, so its block may begin before the passage that is cited.
  void cite_block(const Block& block) override {
    Json citation = block_citation_json(block.citations.back());
    if (citation.is_null()) {
      leave_out("citations");
      return;
    }
    output_.write_delta(
        Json::object({{"type", "citations_delta"}, {"citation", std::move(citation)}}));
    ends_passage_ = true;
  }

  void close_block(const Block& block) override {
    if (block.kind == Kind::kReasoning && !block.anthropic_state.has("redacted")) {
      output_.write_delta(
          Json::object({{"type", "signature_delta"}, {"signature", signature_of(block)}}));
    }
    if (stream_ || block.citations.empty()) {
      output_.end_block(stream_ ? Json() : block_json(block, true));
      return;
    }
    for (Json& passage : cited_text_blocks(block.text, block.citations)) {
      output_.add_block(std::move(passage));
    }
  }

  void add_hosted(const chat::Part& part) override {
    if (Json block = hosted_block_json(part); block.is_null()) {
      leave_out("image_generation");
    } else {
      output_.add_block(std::move(block));
    }
  }

  void leave_out(std::string_view what) override { add_dropped(what); }

  void add_stop(Json& body, const pipeline::Outcome& outcome) const {
    const chat::Finish& finish = outcome.choices.front().finish;
    body.set("stop_reason", stop_reason(finish, has_refusal_));
    body.set("stop_sequence", text_or_null(finish.stop_sequence));
    add_container(body, outcome.workspace);
  }

  // The SDKs require the time. A named workspace does not expire, and so outlasts it.
  void add_container(Json& body, const std::string& workspace) const {
    if (!workspace.empty()) {
      const std::string expiry = format_time(system_clock().now() + workspace_lifetime_);
      body.set("container", Json::object({{"id", workspace}, {"expires_at", expiry}}));
    }
  }

  void add_totals(Json& body, const pipeline::Outcome& outcome) const {
    body.set("usage", messages_usage_json(outcome.usage)).set("cost", cost_json(outcome.cost));
    body.set("sandgate", extension(outcome));
  }

  [[nodiscard]] Json envelope(const std::string& model) const {
    return Json::object({{"id", id_},
                         {"type", "message"},
                         {"role", "assistant"},
                         {"model", model},
                         {"content", Json::array()},
                         {"stop_reason", nullptr},
                         {"stop_sequence", nullptr}});
  }

  http::Exchange& exchange_;
  Millis workspace_lifetime_;
  chat::SandboxOptions::Tool code_tool_;
  bool stream_;
  bool shows_thinking_;
  bool has_refusal_ = false;
  std::string id_ = new_id("msg");
  bool ends_passage_ = false;  // Further text needs a block of its own.
  MessagesOutput output_{exchange_, stream_};
  BlockSequence blocks_{*this};
};

}  // namespace

Json messages_usage_json(const TokenUsage& usage) {
  return Json::object({
      {"input_tokens", usage.input},
      {"cache_read_input_tokens", usage.cache_read},
      {"cache_creation_input_tokens", usage.cache_write + usage.cache_write_1h},
      {"cache_creation", Json::object({{"ephemeral_5m_input_tokens", usage.cache_write},
                                       {"ephemeral_1h_input_tokens", usage.cache_write_1h}})},
      {"output_tokens", usage.output},
      {"output_tokens_details", Json::object({{"thinking_tokens", usage.reasoning}})},
      {"server_tool_use", Json::object({{"web_search_requests", usage.web_searches},
                                        {"web_fetch_requests", usage.web_fetches}})},
  });
}

std::unique_ptr<Reply> make_messages_reply(http::Exchange& exchange, const ParsedChat& parsed,
                                           Millis workspace_lifetime) {
  return std::make_unique<MessagesReply>(exchange, parsed, workspace_lifetime);
}

}  // namespace sandgate::api

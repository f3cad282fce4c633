// Reads Anthropic's Messages API.
#include <algorithm>
#include <utility>
#include <vector>

#include "common/config.h"
#include "gateway/providers/anthropic/messages.h"
#include "gateway/providers/anthropic/server_tools.h"
#include "gateway/providers/anthropic/usage.h"
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/finish_reasons.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::providers {
namespace {

using chat::FinishReason;

constexpr std::size_t kMaxHeldBytes = 4 * kMiB;

chat::ProviderState state_of(std::string_view field, Json value) {
  return {.origin = std::string(kAnthropicOrigin),
          .data = Json::object({{field, std::move(value)}})};
}

class AnthropicReader : public ReplyReader {
 public:
  Decoded<void> read(const Json& event, Reply& reply) override {
    const std::string& type = event["type"].as_string();
    AnswerWriter& answer = reply.answer();
    if (type == "content_block_delta") {
      extend_block(event["delta"], answer);
      if (held_bytes_ > kMaxHeldBytes) {
        return broken_reply("a block's citations or a hosted tool's input are too large");
      }
    } else if (type == "content_block_start") {
      start_block(event["content_block"], reply);
    } else if (type == "content_block_stop") {
      end_block(answer);
    } else if (type == "message_start") {
      read_anthropic_usage(event["message"]["usage"], reply.metering);
    } else if (type == "message_delta") {
      return end_answer(event["delta"], event["usage"], reply);
    } else if (type == "error" || event.has("error")) {
      return std::unexpected(classify_inline_error(event));
    } else if (event["content"].is_array()) {
      for (const Json& block : event["content"].items()) {
        start_block(block, reply);
      }
      return end_answer(event, event["usage"], reply);
    }
    return {};
  }

 private:
  void start_block(const Json& block, Reply& reply) {
    AnswerWriter& answer = reply.answer();
    end_block(answer);
    block_type_ = block["type"].as_string();
    has_blocks_ = true;
    if (block_type_ == "text") {
      answer.begin_text_block();
      answer.text(block["text"].as_string());
      citations_ = block["citations"].items();
    } else if (block_type_ == "thinking") {
      answer.reasoning(block["thinking"].as_string());
      signature_ = block["signature"].as_string();
    } else if (block_type_ == "redacted_thinking") {
      answer.end_reasoning(state_of("redacted", block["data"]));
    } else if (block_type_ == "tool_use") {
      answer.start_call(block["id"].as_string(), block["name"].as_string());
      if (block["input"].size() > 0) {
        answer.arguments(block["input"].dump());
      }
    } else if (block_type_ == "server_tool_use") {
      server_use_ = block;
    } else if (std::optional<chat::HostedResult> result = read_server_tool_result(block)) {
      // Anthropic's own count replaces this one, unless the reply breaks off.
      const bool is_billed = result->kind == chat::HostedKind::kWebSearch && result->error.empty();
      reply.metering.usage.web_searches += is_billed ? 1 : 0;
      answer.hosted_result(std::move(*result), state_of("block", block));
    } else {
      answer.drop(block_type_);
    }
  }

  void extend_block(const Json& delta, AnswerWriter& answer) {
    answer.text(delta["text"].as_string());
    answer.reasoning(delta["thinking"].as_string());
    if (delta.has("signature")) {
      signature_ = delta["signature"].as_string();
    }
    const std::string& input = delta["partial_json"].as_string();
    if (block_type_ == "tool_use") {
      answer.arguments(input);
    } else if (block_type_ == "server_tool_use") {
      server_input_ += input;
      held_bytes_ += input.size();
    } else if (delta.has("citation")) {
      held_bytes_ += citations_.emplace_back(delta["citation"]).dump().size();
    }
  }

  void end_server_use(AnswerWriter& answer) {
    if (Result<Json> input = Json::parse(std::exchange(server_input_, {}))) {
      server_use_.set("input", std::move(*input));
    }
    if (std::optional<chat::HostedCall> call = read_server_tool_use(server_use_)) {
      answer.hosted_call(std::move(*call), state_of("block", std::move(server_use_)));
    } else {
      answer.drop(block_type_);
    }
  }

  void end_block(AnswerWriter& answer) {
    if (block_type_ == "server_tool_use") {
      end_server_use(answer);
    }
    for (const Json& citation : std::exchange(citations_, {})) {
      answer.cite_block(read_anthropic_citation(citation));
    }
    held_bytes_ = 0;
    if (!signature_.empty()) {
      answer.end_reasoning(state_of("signature", std::exchange(signature_, {})));
    }
    block_type_.clear();
  }

  Decoded<void> end_answer(const Json& ending, const Json& usage, Reply& reply) {
    Metering& metering = reply.metering;
    read_anthropic_usage(usage, metering);
    if (!ending.has("stop_reason")) {
      return {};
    }
    metering.is_final = metering.has_input && usage.has("output_tokens");
    const Decoded<FinishReason> reason = read_ending(ending["stop_reason"].as_string());
    if (!reason) {
      return std::unexpected(reason.error());
    }
    AnswerWriter& answer = reply.answer();
    end_block(answer);
    if (*reason == FinishReason::kContentFilter) {
      const Json& details = ending["stop_details"];
      answer.refusal(details["explanation"].as_string());
      const bool has_output = has_blocks_ || token_count(usage["output_tokens"]) > 0;
      if (!has_output && !is_billed_without_output(details["category"].as_string())) {
        metering.reported_cost = 0;
      }
    }
    answer.set_finish({.reason = *reason,
                       .stop_sequence = ending["stop_sequence"].as_string(),
                       .is_paused = ending["stop_reason"] == Json("pause_turn")});
    return {};
  }

  std::string block_type_;
  std::string signature_;
  // Held until their block ends.
  std::vector<Json> citations_;
  Json server_use_;
  std::string server_input_;
  std::size_t held_bytes_ = 0;
  bool has_blocks_ = false;
};

}  // namespace

std::unique_ptr<ReplyReader> make_anthropic_reader() { return std::make_unique<AnthropicReader>(); }

}  // namespace sandgate::providers

// Reads OpenAI's Responses API.
#include <algorithm>

#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/finish_reasons.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/openai_format/responses.h"
#include "gateway/providers/openai_format/responses_tools.h"
#include "gateway/providers/openai_format/responses_usage.h"

namespace sandgate::providers {
namespace {

using chat::FinishReason;

constexpr std::string_view kBetweenSummaries = "\n\n";

void read_usage(const Json& response, Metering& metering) {
  const auto is_drawing = [](const Json& item) {
    return item["type"] == Json("image_generation_call") && item.has("result");
  };
  read_responses_usage(response,
                       {.searches = metering.usage.web_searches,
                        .images = std::ranges::count_if(response["output"].items(), is_drawing)},
                       metering);
}

// An incomplete response is no success, whatever reason it gives.
Decoded<FinishReason> early_ending(const Json& response) {
  const std::string& word = response["incomplete_details"]["reason"].as_string();
  Decoded<FinishReason> reason = word.empty() ? FinishReason::kLength : read_ending(word);
  return reason == FinishReason::kStop ? FinishReason::kLength : reason;
}

void read_annotations(const Json& part, AnswerWriter& answer) {
  for (const Json& annotation : part["annotations"].items()) {
    if (annotation["type"] == Json("url_citation")) {
      read_url_citation(annotation, answer);
    } else {
      answer.drop(annotation["type"].as_string());
    }
  }
}

// The content of an item of which no piece was streamed.
void read_content(const Json& item, AnswerWriter& answer) {
  std::string_view separator;
  for (const Json& summary : item["summary"].items()) {
    answer.reasoning(std::string(std::exchange(separator, kBetweenSummaries)) +
                     summary["text"].as_string());
  }
  for (const Json& part : item["content"].items()) {
    if (part["type"].as_string() == "reasoning_text") {
      answer.reasoning(part["text"].as_string());
    } else {
      answer.begin_text_block();
      answer.text(part["text"].as_string());
      read_annotations(part, answer);
      answer.refusal(part["refusal"].as_string());
    }
  }
  if (item["type"].as_string() == "function_call") {
    answer.arguments(item["arguments"].as_string());
  }
}

class ResponsesReader : public ReplyReader {
 public:
  explicit ResponsesReader(std::string provider) : provider_(std::move(provider)) {}

  Decoded<void> read(const Json& event, Reply& reply) override {
    const std::string& type = event["type"].as_string();
    AnswerWriter& answer = reply.answer();
    if (type.ends_with(".delta")) {
      read_piece(type, event["delta"].as_string(), answer);
    } else if (type == "response.output_item.added") {
      start_item(event["item"], answer);
    } else if (type == "response.output_item.done") {
      end_item(event["item"], reply);
    } else if (type == "response.content_part.added") {
      answer.begin_text_block();
    } else if (type == "response.content_part.done" && item_was_streamed_) {
      read_annotations(event["part"], answer);
    } else if (type == "response.reasoning_summary_part.added") {
      answer.reasoning(std::string(item_was_streamed_ ? kBetweenSummaries : ""));
    } else if (type == "response.completed" || type == "response.incomplete" ||
               type == "response.failed") {
      return read_response(event["response"], reply);
    } else if (type == "error") {
      return std::unexpected(classify_inline_error(event));
    } else if (type.empty()) {
      return read_response(event, reply);
    }
    return {};
  }

 private:
  [[nodiscard]] chat::ProviderState state_of(Json data) const {
    data.set("provider", provider_);
    return {.origin = std::string(kResponsesOrigin), .data = std::move(data)};
  }

  void read_piece(std::string_view type, const std::string& piece, AnswerWriter& answer) {
    if (type == "response.output_text.delta") {
      answer.text(piece);
    } else if (type == "response.function_call_arguments.delta") {
      answer.arguments(piece);
    } else if (type == "response.refusal.delta") {
      answer.refusal(piece);
    } else if (type.starts_with("response.reasoning")) {
      answer.reasoning(piece);
    } else {
      return;
    }
    item_was_streamed_ |= !piece.empty();
  }

  void start_item(const Json& item, AnswerWriter& answer) {
    item_is_open_ = true;
    item_was_streamed_ = false;
    if (item["type"].as_string() == "function_call") {
      answer.start_call(item["call_id"].as_string(), item["name"].as_string());
    }
  }

  void end_item(const Json& item, Reply& reply) {
    AnswerWriter& answer = reply.answer();
    const std::string& type = item["type"].as_string();
    if (type == "message" || type == "reasoning" || type == "function_call") {
      end_own_item(item, answer);
    } else if (!read_hosted_item(item, answer, reply.metering.usage)) {
      answer.drop(type);
    }
    item_is_open_ = false;
    item_was_streamed_ = false;
    ++items_read_;
  }

  void end_own_item(const Json& item, AnswerWriter& answer) {
    if (!item_is_open_ && !item_was_streamed_) {
      start_item(item, answer);
    }
    if (!item_was_streamed_) {
      read_content(item, answer);
    }
    if (item.has("encrypted_content")) {
      answer.end_reasoning(
          state_of(Json::object({{"encrypted_content", item["encrypted_content"]}})));
    } else if (item.has("phase") && item["content"].size() > 0) {
      // Tells a remark between calls from the final answer; the model does worse without it.
      answer.keep_state(state_of(Json::object({{"phase", item["phase"]}})));
    } else if (item.has("namespace")) {
      // A tool that a search loaded is called within a namespace, which must come back.
      answer.keep_state(state_of(Json::object({{"namespace", item["namespace"]}})));
    }
  }

  Decoded<void> read_response(const Json& response, Reply& reply) {
    const std::string& status = response["status"].as_string();
    const bool has_ended = status == "completed" || status == "incomplete";
    while (has_ended && !response.has("error") && items_read_ < response["output"].size()) {
      end_item(response["output"].at(items_read_), reply);
    }
    read_usage(response, reply.metering);
    if (response.has("error") || status == "failed") {
      return std::unexpected(classify_inline_error(response));
    }
    if (!has_ended) {
      return cut_off_reply();
    }
    const Decoded<FinishReason> reason =
        status == "completed" ? FinishReason::kStop : early_ending(response);
    if (!reason) {
      return std::unexpected(reason.error());
    }
    reply.answer().set_finish({.reason = *reason});
    return {};
  }

  std::string provider_;
  std::size_t items_read_ = 0;
  bool item_is_open_ = false;
  bool item_was_streamed_ = false;
};

}  // namespace

std::unique_ptr<ReplyReader> make_responses_reader(std::string provider) {
  return std::make_unique<ResponsesReader>(std::move(provider));
}

}  // namespace sandgate::providers

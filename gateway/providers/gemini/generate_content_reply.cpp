// Reads Gemini's generateContent, whose chunks and whole replies have one shape.
#include <algorithm>
#include <utility>

#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/finish_reasons.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/gemini/generate_content.h"
#include "gateway/providers/gemini/grounding.h"

namespace sandgate::providers {
namespace {

using chat::FinishReason;

std::int64_t tokens_of(std::string_view modality, const Json& details, std::int64_t latest) {
  for (const Json& detail : details.items()) {
    if (detail["modality"] == Json(modality)) {
      return token_count(detail["tokenCount"]);
    }
  }
  return latest;
}

// The image goes back with its signature. Its bytes are not kept twice.
void read_image(const Json& part, AnswerWriter& answer) {
  Json block = Json::object();
  if (part.has("thoughtSignature")) {
    block.set("thoughtSignature", part["thoughtSignature"]);
  }
  const Json& data = part["inlineData"];
  answer.image(
      "", "", {.mime = data["mimeType"].as_string(), .base64 = data["data"].as_string()},
      {.origin = std::string(kGeminiOrigin), .data = Json::object({{"block", std::move(block)}})});
}

void read_part(const Json& part, AnswerWriter& answer) {
  if (part["inlineData"]["mimeType"].as_string().starts_with("image/") &&
      !part["thought"].as_bool()) {
    read_image(part, answer);
    return;
  }
  for (const JsonMember& member : part.members()) {
    if (member.value.is_object() && member.key != "functionCall") {
      answer.drop(member.key);
    }
  }
  const Json& call = part["functionCall"];
  if (call.is_object()) {
    answer.start_call(call["id"].as_string(), call["name"].as_string());
    answer.arguments(call["args"].is_object() ? call["args"].dump() : "{}");
  } else if (part["thought"].as_bool()) {
    answer.reasoning(part["text"].as_string());
  } else {
    answer.text(part["text"].as_string());
  }
  if (!part.has("thoughtSignature")) {
    return;
  }
  chat::ProviderState state{.origin = std::string(kGeminiOrigin),
                            .data = Json::object({{"signature", part["thoughtSignature"]}})};
  if (call.is_object()) {
    answer.keep_state(std::move(state));
  } else {
    answer.keep_state_at_end(std::move(state));
  }
}

class GeminiReader : public ReplyReader {
 public:
  Decoded<void> read(const Json& event, Reply& reply) override {
    read_usage(event["usageMetadata"], reply.metering);
    const bool has_output = event["candidates"].at(0)["content"]["parts"].size() > 0;
    usage_is_current_ = event.has("usageMetadata") || (usage_is_current_ && !has_output);
    if (event.has("error")) {
      return std::unexpected(classify_inline_error(event));
    }
    if (event["promptFeedback"].has("blockReason")) {
      for (int index = 0; index < reply.choices_asked; ++index) {
        reply.choice(index)->set_finish({.reason = FinishReason::kContentFilter});
      }
    }
    for (const Json& candidate : event["candidates"].items()) {
      const Decoded<void> read = read_candidate(candidate, reply);
      reply.metering.usage.web_searches = grounding_.searches();
      reply.metering.usage.web_fetches = grounding_.fetches();
      TRY_DECODE(Decoded<void>(read));
    }
    return {};
  }

  // Only now: a finish reason can come twice, with more of the answer in between.
  Decoded<void> end(Reply& reply) override {
    reply.metering.is_final = reply.metering.has_input && usage_is_current_;
    return {};
  }

 private:
  Decoded<void> read_candidate(const Json& candidate, Reply& reply) {
    AnswerWriter* answer = reply.choice(candidate["index"].as_int());
    if (answer == nullptr) {
      return {};
    }
    // In a whole reply, the searches can still be told before the text that they led to.
    const Json::Array& parts = candidate["content"]["parts"].items();
    const auto is_use = [](const Json& part) { return part.has("toolCall"); };
    if (std::exchange(is_first_chunk_, false) && std::ranges::none_of(parts, is_use)) {
      grounding_.read_uses(candidate, *answer);
    }
    for (const Json& part : parts) {
      if (!grounding_.read_part(part, *answer)) {
        read_part(part, *answer);
      }
    }
    Grounding::read_citations(candidate, *answer);
    grounding_.read_uses(candidate, *answer);
    if (candidate.has("citationMetadata")) {
      answer->drop("citationMetadata");
    }
    const std::string& word = candidate["finishReason"].as_string();
    if (word.empty() || word == "FINISH_REASON_UNSPECIFIED") {
      return {};
    }
    const Decoded<FinishReason> reason = read_ending(word);
    if (!reason) {
      reply.metering.is_final = reply.metering.has_input;
      return std::unexpected(reason.error());
    }
    answer->set_finish({.reason = *reason});
    return {};
  }

  void read_usage(const Json& counters, Metering& metering) {
    prompt_ = token_count(counters["promptTokenCount"], prompt_);
    cached_ = token_count(counters["cachedContentTokenCount"], cached_);
    answer_ = token_count(counters["candidatesTokenCount"], answer_);
    thoughts_ = token_count(counters["thoughtsTokenCount"], thoughts_);
    tool_input_ = token_count(counters["toolUsePromptTokenCount"], tool_input_);
    audio_ = tokens_of("AUDIO", counters["promptTokensDetails"], audio_);
    cached_audio_ = tokens_of("AUDIO", counters["cacheTokensDetails"], cached_audio_);
    drawn_ = tokens_of("IMAGE", counters["candidatesTokensDetails"], drawn_);
    const ServiceTier earlier_tier = metering.usage.service_tier;
    TokenUsage& usage = metering.usage;
    usage = split_usage(prompt_ + tool_input_, cached_, 0, answer_ + thoughts_, thoughts_);
    usage.input_audio = std::clamp<std::int64_t>(audio_ - cached_audio_, 0, usage.input);
    usage.output_image = std::min(drawn_, answer_);
    usage.web_searches = grounding_.searches();
    usage.web_fetches = grounding_.fetches();
    usage.service_tier = served_tier(counters["serviceTier"], earlier_tier);
    metering.has_input = prompt_ > 0;
  }

  std::int64_t prompt_ = 0;
  std::int64_t cached_ = 0;
  std::int64_t answer_ = 0;
  std::int64_t thoughts_ = 0;
  std::int64_t tool_input_ = 0;
  std::int64_t audio_ = 0;
  std::int64_t cached_audio_ = 0;
  std::int64_t drawn_ = 0;
  Grounding grounding_;
  bool is_first_chunk_ = true;
  bool usage_is_current_ = false;  // No output has come since.
};

}  // namespace

std::unique_ptr<ReplyReader> make_gemini_reader() { return std::make_unique<GeminiReader>(); }

}  // namespace sandgate::providers

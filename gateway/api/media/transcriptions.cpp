// POST /v1/audio/transcriptions and /v1/audio/translations
#include <algorithm>
#include <cmath>
#include <utility>

#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/relayed_reply.h"
#include "gateway/api/media/media_body.h"
#include "gateway/api/media/routes.h"
#include "gateway/pipeline/audio/audio_length.h"
#include "gateway/pipeline/prompt_size.h"
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::api {
namespace {

using providers::Decoded;

// A file that cannot be measured is held as if it had a lower bit rate than any speech codec.
constexpr double kLeastAudioBytesPerSecond = 100;
constexpr double kLongestUnmeasuredSeconds = 12 * 60 * 60;
constexpr double kLongestSeconds = 1e9;  // Keeps the sums of a crafted file within an integer.
// Providers round up, and their decoders pad.
constexpr double kLengthMargin = 1.01;
constexpr double kSecondsOfRounding = 2;
constexpr double kSecondsPerSpeakerSample = 10;
constexpr double kSpokenBytesPerSecond = 15;

constexpr double kUsualHeardTokensPerSecond = 1000.0 / 60;
constexpr std::int64_t kMostHeardTokensPerSecond = 40;
constexpr std::int64_t kMostWrittenTokensPerSecond = 40;
constexpr std::int64_t kLongestRunawayTokens = 2000;  // A model can repeat itself on any audio.

struct Recording {
  std::optional<pipeline::AudioLength> length;
  std::int64_t most_seconds = 0;
  std::int64_t text_bytes = 0;
};

Result<Recording> read_recording(const http::Form& form) {
  const std::string_view audio = form.text("file");
  if (audio.empty()) {
    return invalid_field("file", "must be an audio file that is not empty");
  }
  Recording recording{.length = pipeline::measure_audio(audio)};
  double most = recording.length
                    ? std::min(recording.length->most, kLongestSeconds) * kLengthMargin
                    : std::min(static_cast<double>(audio.size()) / kLeastAudioBytesPerSecond,
                               kLongestUnmeasuredSeconds);
  for (const http::FormPart& part : form.parts) {
    if (stem_of_field(part.name) == "known_speaker_references") {
      most += kSecondsPerSpeakerSample;
    } else if (part.name != "file") {
      recording.text_bytes += std::ssize(part.content);
    }
  }
  recording.most_seconds = std::llround(most + kSecondsOfRounding);
  return recording;
}

class TranscriptReply final : public RelayedReply {
 public:
  TranscriptReply(http::Exchange& exchange, std::string_view path, MediaBody& body,
                  const Recording& recording)
      : RelayedReply(exchange), path_(path), body_(body), recording_(recording) {}

 private:
  Result<pipeline::PreparedCall> plan(const router::Model& model) override {
    has_token_prices_ = is_priced_by_tokens(model);
    has_minute_price_ = model.price.units.audio_minute > 0;
    const std::int64_t seconds = recording_.most_seconds;
    return pipeline::PreparedCall{
        .wire = body_.write(path_, model),
        .bounds = {.input_tokens = recording_.text_bytes + seconds * kMostHeardTokensPerSecond,
                   .output_tokens = kLongestRunawayTokens + seconds * kMostWrittenTokensPerSecond,
                   .may_hear_audio = true,
                   .audio_duration = seconds * kSecond},
        .advice = recording_.length
                      ? ""
                      : "The length of this file could not be measured, so it is "
                        "held at the most that its size allows. Send it as MP3 or WAV"};
  }

  Decoded<void> read_whole(Json& reply) override {
    // Some servers give the formats of plain text as a JSON string.
    const Json& text = reply.is_string() ? reply : reply["text"];
    if (!text.is_string()) {
      return providers::broken_reply("the reply has no text");
    }
    written_bytes_ = std::ssize(text.as_string());
    read_usage(reply);
    return {};
  }

  Decoded<void> read_event(Json&& event) override {
    const Json& choice = event["choices"].at(0);  // vLLM streams in the shape of a chat.
    written_bytes_ +=
        std::ssize(event["delta"].as_string()) + std::ssize(choice["delta"]["content"].as_string());
    const bool is_done = event["type"].as_string() == "transcript.text.done";
    if (is_done) {
      written_bytes_ = std::ssize(event["text"].as_string());
    }
    read_usage(event);
    const bool can_end = is_done || event.has("usage") || choice.has("finish_reason");
    pass_event("", std::move(event), can_end);
    return {};
  }

  Decoded<void> read_bytes(std::string_view content_type, std::string_view bytes) override {
    const std::string& format = body_.fields["response_format"].as_string();
    if (is_one_of(format, {"", "json", "verbose_json", "diarized_json"}) ||
        content_type.contains("html")) {
      return RelayedReply::read_bytes(content_type, bytes);
    }
    keep_bytes(bytes);
    written_bytes_ = std::ssize(kept_bytes());
    return {};
  }

  void read_usage(const Json& reply) {
    const Json& usage = reply["usage"];
    const Json& seconds = usage.has("seconds") ? usage["seconds"] : reply["duration"];
    if (seconds.is_number()) {
      reported_seconds_ = std::clamp(seconds.as_double(), 0.0, kLongestSeconds);
    }
    if (usage["input_tokens"].is_int()) {
      const std::int64_t input = providers::token_count(usage["input_tokens"]);
      const Json& audio = usage["input_token_details"]["audio_tokens"];
      reported_tokens_ = {.input = input,
                          .output = providers::token_count(usage["output_tokens"]),
                          .input_audio = audio.is_int() ? providers::token_count(audio) : input};
    }
  }

  // Whole seconds, as OpenAI bills them. Of a file that is not understood, only its words tell.
  [[nodiscard]] double likely_seconds() const {
    const double seconds = recording_.length
                               ? recording_.length->likely
                               : static_cast<double>(written_bytes_) / kSpokenBytesPerSecond;
    return std::clamp(std::round(seconds), 1.0, static_cast<double>(recording_.most_seconds));
  }

  // The recording is the input, so all of it is owed once any of the text has come.
  [[nodiscard]] pipeline::Consumption consumption(bool /*provider_broke_off*/) const override {
    const double seconds = reported_seconds_.value_or(likely_seconds());
    TokenUsage usage = reported_tokens_.value_or(TokenUsage{});
    const bool lacks_tokens = has_token_prices_ && !reported_tokens_;
    if (lacks_tokens) {
      usage.input = usage.input_audio = std::llround(seconds * kUsualHeardTokensPerSecond);
      usage.output = pipeline::estimate_tokens(written_bytes_);
    }
    usage.audio_duration = std::llround(seconds * kSecond);
    return {.usage = usage,
            .is_estimate = lacks_tokens || (has_minute_price_ && !reported_seconds_)};
  }

  std::string_view path_;
  MediaBody& body_;
  const Recording& recording_;
  bool has_token_prices_ = false;
  bool has_minute_price_ = false;
  std::optional<double> reported_seconds_;
  std::optional<TokenUsage> reported_tokens_;
  std::int64_t written_bytes_ = 0;
};

Status transcribe(pipeline::Pipeline& pipeline, http::Exchange& exchange, std::string_view path) {
  TRY(MediaBody body, MediaBody::read_form(exchange));
  TRY(pipeline::RelayOrder order, body.take_order(router::ModelKind::kTranscription));
  TRY(const Recording recording, read_recording(*body.form));
  return TranscriptReply(exchange, path, body, recording).serve(pipeline, std::move(order));
}

}  // namespace

void add_transcription_routes(pipeline::Pipeline& pipeline, http::Routes& routes) {
  routes.add({"POST", "/v1/audio/transcriptions", http::Access::kUser, "Turn speech into text",
              [&](http::Exchange& exchange) {
                return transcribe(pipeline, exchange, "/audio/transcriptions");
              },
              http::Route::kPromptBody});
  routes.add({"POST", "/v1/audio/translations", http::Access::kUser,
              "Turn speech into English text",
              [&](http::Exchange& exchange) {
                return transcribe(pipeline, exchange, "/audio/translations");
              },
              http::Route::kPromptBody});
}

}  // namespace sandgate::api

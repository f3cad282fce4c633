// POST /v1/audio/speech
#include <algorithm>
#include <cmath>
#include <utility>

#include "common/config.h"
#include "common/crypto.h"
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

constexpr double kUsualReadBytesPerSecond = 15;
constexpr double kSlowestReadBytesPerSecond = 4;  // Digits, which are each a word.
constexpr double kLongestPauseSeconds = 30;
constexpr double kUsualSpokenTokensPerSecond = 1250.0 / 60;
constexpr std::int64_t kMostSpokenTokensPerSecond = 40;
constexpr std::int64_t kMostVoicePromptTokens = 200;
constexpr double kPcmBytesPerSecond = 48'000;
constexpr std::size_t kSampledAudioBytes = 128 * kKiB;

struct Script {
  std::int64_t characters = 0;
  std::int64_t input_bytes = 0;
  std::int64_t instruction_bytes = 0;
  double speed = 1;
  std::string audio_type;
  bool wants_events = false;
};

Result<Script> read_script(const Json& body) {
  TRY(const JsonFields fields, JsonFields::of(body));
  if (body["voice"].is_object() || body["voice"].as_string().starts_with("voice_")) {
    return unsupported(fields, "voice",
                       "must name a built-in voice. A custom one belongs to the provider's "
                       "account, which all users share");
  }
  TRY(const std::string input, read_name(fields, "input"));
  TRY(const std::string instructions, fields.text("instructions"));
  TRY(const std::optional<double> speed, fields.number("speed", 0.25, 4));
  TRY(const std::string format, fields.text("response_format", "mp3"));
  TRY(const std::string delivery, read_enum(fields, "stream_format", {"audio", "sse"}));
  const bool has_own_type = is_one_of(format, {"opus", "aac", "flac", "wav", "pcm"});
  return Script{
      .characters = std::ranges::count_if(input, [](char byte) { return (byte & 0xC0) != 0x80; }),
      .input_bytes = std::ssize(input),
      .instruction_bytes = std::ssize(instructions),
      .speed = speed.value_or(1),
      .audio_type = has_own_type ? "audio/" + format : "audio/mpeg",
      .wants_events = delivery == "sse"};
}

class SpeechReply final : public RelayedReply {
 public:
  SpeechReply(http::Exchange& exchange, MediaBody& body, const Script& script)
      : RelayedReply(exchange), body_(body), script_(script) {}

 private:
  Result<pipeline::PreparedCall> plan(const router::Model& model) override {
    has_token_prices_ = is_priced_by_tokens(model);
    has_minute_price_ = model.price.units.audio_minute > 0;
    if (!script_.wants_events) {
      body_.fields.erase("stream_format");
      // Only events tell the tokens, so they are asked for and the client gets the audio in them.
      if (has_token_prices_ && model.provider == "openai") {
        body_.fields.set("stream_format", "sse");
      }
    }
    const std::int64_t seconds =
        std::llround(reading_seconds(kSlowestReadBytesPerSecond) + kLongestPauseSeconds);
    return pipeline::PreparedCall{
        .wire = body_.write("/audio/speech", model),
        .bounds = {.input_tokens =
                       script_.input_bytes + script_.instruction_bytes + kMostVoicePromptTokens,
                   .output_tokens = seconds * kMostSpokenTokensPerSecond,
                   .may_speak = true,
                   .audio_duration = seconds * kSecond,
                   .characters = script_.characters}};
  }

  [[nodiscard]] bool wants_events() const override { return script_.wants_events; }

  Decoded<void> read_bytes(std::string_view content_type, std::string_view bytes) override {
    if (!content_type.starts_with("audio/") && !content_type.starts_with("application/o")) {
      return RelayedReply::read_bytes(content_type, bytes);
    }
    if (bytes.empty()) {
      return audio_bytes_ > 0 ? Decoded<void>() : providers::broken_reply("the reply has no audio");
    }
    note_audio(bytes);
    pass_bytes(content_type, bytes);
    return {};
  }

  Decoded<void> read_event(Json&& event) override {
    const std::optional<std::string> audio = from_base64(event["audio"].as_string());
    if (!audio) {
      return providers::broken_reply("the audio is not base64");
    }
    note_audio(*audio);
    if (const Json& usage = event["usage"]; usage["output_tokens"].is_int()) {
      const std::int64_t output = providers::token_count(usage["output_tokens"]);
      reported_ = {.input = providers::token_count(usage["input_tokens"]),
                   .output = output,
                   .output_audio = output};
    }
    const bool is_done = event["type"].as_string() == "speech.audio.done";
    if (script_.wants_events) {
      pass_event("", std::move(event), is_done);
    } else if (is_done && audio_bytes_ > 0) {
      note_answer_is_complete();
    } else if (!audio->empty()) {
      pass_bytes(script_.audio_type, *audio);
    }
    return {};
  }

  void note_audio(std::string_view bytes) {
    audio_bytes_ += std::ssize(bytes);
    sample_ += bytes.substr(0, kSampledAudioBytes - sample_.size());
  }

  [[nodiscard]] double reading_seconds(double bytes_per_second) const {
    return static_cast<double>(script_.input_bytes) / bytes_per_second / script_.speed;
  }

  // The start of the audio gives the bit rate of all of it.
  [[nodiscard]] double seconds_that_came() const {
    const std::optional<pipeline::AudioLength> start = pipeline::measure_audio(sample_);
    const auto bytes = static_cast<double>(audio_bytes_);
    return start ? start->likely * bytes / static_cast<double>(sample_.size())
                 : bytes / kPcmBytesPerSecond;
  }

  [[nodiscard]] pipeline::Consumption consumption(bool /*provider_broke_off*/) const override {
    const double seconds =
        audio_bytes_ > 0 ? seconds_that_came() : reading_seconds(kUsualReadBytesPerSecond);
    TokenUsage usage = reported_.value_or(TokenUsage{});
    const bool lacks_tokens = has_token_prices_ && !reported_;
    if (lacks_tokens) {
      usage.input = pipeline::estimate_tokens(script_.input_bytes + script_.instruction_bytes);
      usage.output = usage.output_audio = std::llround(seconds * kUsualSpokenTokensPerSecond);
    }
    usage.characters = script_.characters;
    usage.audio_duration = std::llround(seconds * kSecond);
    return {.usage = usage, .is_estimate = lacks_tokens || has_minute_price_};
  }

  MediaBody& body_;
  const Script& script_;
  bool has_token_prices_ = false;
  bool has_minute_price_ = false;
  std::optional<TokenUsage> reported_;
  std::int64_t audio_bytes_ = 0;
  std::string sample_;
};

Status speak(pipeline::Pipeline& pipeline, http::Exchange& exchange) {
  TRY(MediaBody body, MediaBody::read_json(exchange));
  TRY(pipeline::RelayOrder order, body.take_order(router::ModelKind::kSpeech));
  TRY(const Script script, read_script(body.fields));
  order.estimated_tokens = pipeline::estimate_tokens(script.input_bytes);
  return SpeechReply(exchange, body, script).serve(pipeline, std::move(order));
}

}  // namespace

void add_speech_route(pipeline::Pipeline& pipeline, http::Routes& routes) {
  routes.add({"POST", "/v1/audio/speech", http::Access::kUser, "Turn text into speech",
              [&](http::Exchange& exchange) { return speak(pipeline, exchange); }});
}

}  // namespace sandgate::api

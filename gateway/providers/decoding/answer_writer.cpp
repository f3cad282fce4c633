#include "gateway/providers/decoding/answer_writer.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/providers/decoding/event_splitter.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::providers {
namespace {

using chat::FinishReason;

constexpr std::size_t kMadeUpIdLetters = 24;
constexpr double kMaxTokenCount = 1e9;
constexpr std::size_t kMaxDroppedNames = 16;
constexpr std::size_t kMaxDroppedNameBytes = 64;

std::string made_up_id() { return std::string(kMadeUpIdPrefix) + random_token(kMadeUpIdLetters); }

// The offset of the character that comes `characters` after the byte `start`, or the text's end.
std::size_t skip_characters(std::string_view text, std::size_t start, std::int64_t characters) {
  for (; characters > 0 && start < text.size(); --characters) {
    start += std::max<std::size_t>(1, utf8_character_length(text.substr(start)));
  }
  return start;
}

class ReplyDecoder : public Decoder {
 public:
  ReplyDecoder(std::unique_ptr<ReplyReader> reader, Reply reply, std::size_t max_event_bytes)
      : splitter_(max_event_bytes), reader_(std::move(reader)), reply_(std::move(reply)) {}

  Decoded<void> feed(std::string_view bytes, std::vector<chat::Delta>& deltas) override {
    const Decoded<void> split = splitter_.feed(bytes, events_);
    TRY_DECODE(read_events(deltas));
    return split;
  }

  Decoded<void> finish(std::vector<chat::Delta>& deltas) override {
    const Decoded<void> split = splitter_.finish(events_);
    TRY_DECODE(read_events(deltas));
    TRY_DECODE(Decoded<void>(split));
    const auto is_finished = [](const auto& answer) { return answer.second.has_finish(); };
    if (reply_.answers.empty() ||
        !std::all_of(reply_.answers.begin(), reply_.answers.end(), is_finished)) {
      return cut_off_reply();
    }
    TRY_DECODE(reader_->end(reply_));
    for (auto& [index, answer] : reply_.answers) {
      answer.close();
    }
    return {};
  }

  [[nodiscard]] Metering metering() const override { return reply_.metering; }

 private:
  Decoded<void> read_events(std::vector<chat::Delta>& deltas) {
    reply_.deltas = &deltas;
    for (const Json& event : std::exchange(events_, {})) {
      TRY_DECODE(reader_->read(event, reply_));
    }
    return {};
  }

  EventSplitter splitter_;
  std::vector<Json> events_;
  std::unique_ptr<ReplyReader> reader_;
  Reply reply_;
};

}  // namespace

AnswerWriter* Reply::choice(std::int64_t index) {
  if (index < 0 || index >= choices_asked) {
    return nullptr;
  }
  const auto number = static_cast<int>(index);
  return &answers.try_emplace(number, *this, number).first->second;
}

AnswerWriter::AnswerWriter(Reply& reply, int choice)
    : reply_(reply), choice_(choice), stop_(reply.stop_sequences), fence_(reply.wants_json) {}

template <typename Content>
void AnswerWriter::emit(Content content) {
  // As chat::Choice does: only these leave a Text part open for more.
  if constexpr (!std::is_same_v<Content, chat::CitationDelta> &&
                !std::is_same_v<Content, chat::DroppedDelta>) {
    text_part_is_open_ = std::is_same_v<Content, chat::TextDelta>;
  }
  reply_.deltas->push_back({.content = std::move(content), .choice = choice_});
}

template <typename Content>
void AnswerWriter::emit_whole(Content content, chat::ProviderState state) {
  switch_to(Open::kNothing);
  if (is_stopped()) {
    return;
  }
  emit(std::move(content));
  last_part_takes_state_ = false;
  if (!state.origin.empty()) {
    emit(chat::StateDelta{std::move(state)});
  }
}

void AnswerWriter::text(std::string text, Json logprobs) {
  if (is_stopped() || (text.empty() && logprobs.size() == 0)) {
    return;
  }
  switch_to(Open::kText);
  emit_text(stop_.pass(fence_.pass(std::move(text))), std::move(logprobs));
}

void AnswerWriter::reasoning(std::string text) {
  if (!text.empty() && !is_stopped()) {
    switch_to(Open::kReasoning);
    emit(chat::ReasoningDelta{std::move(text)});
    last_part_takes_state_ = true;
  }
}

void AnswerWriter::refusal(std::string text) {
  if (!text.empty()) {
    switch_to(Open::kRefusal);
    emit(chat::RefusalDelta{std::move(text)});
    last_part_takes_state_ = true;
  }
}

void AnswerWriter::start_call(std::string id, const std::string& name) {
  switch_to(Open::kNothing);
  if (is_stopped()) {
    return;
  }
  if (id.empty() || call_ids_.contains(id)) {
    id = made_up_id();
  }
  const auto renamed = reply_.tool_names.find(name);
  emit(chat::ToolCallStart{.index = static_cast<int>(call_ids_.size()),
                           .id = id,
                           .name = renamed == reply_.tool_names.end() ? name : renamed->second});
  call_ids_.insert(std::move(id));
  open_ = Open::kCall;
  call_has_arguments_ = false;
  last_part_takes_state_ = true;
}

void AnswerWriter::arguments(std::string text) {
  if (!text.empty() && !call_ids_.empty() && !is_stopped()) {
    emit(chat::ToolCallDelta{.index = static_cast<int>(call_ids_.size()) - 1,
                             .arguments = std::move(text)});
    call_has_arguments_ = true;
  }
}

std::string AnswerWriter::hosted_call(chat::HostedCall call, chat::ProviderState state) {
  if (call.id.empty()) {
    call.id = made_up_id();
  }
  last_hosted_id_ = call.id;
  emit_whole(std::move(call), std::move(state));
  return last_hosted_id_;
}

void AnswerWriter::hosted_result(chat::HostedResult result, chat::ProviderState state) {
  emit_whole(std::move(result), std::move(state));
}

void AnswerWriter::image(std::string id, const std::string& prompt, chat::Media image,
                         const chat::ProviderState& state) {
  constexpr auto kKind = chat::HostedKind::kImageGeneration;
  chat::HostedCall call{.kind = kKind, .id = std::move(id)};
  if (!prompt.empty()) {
    call.queries.push_back(prompt);
  }
  chat::HostedResult result{.kind = kKind, .call_id = hosted_call(std::move(call), state)};
  if (image.base64.empty()) {
    result.error = "unavailable";
  } else {
    result.media.push_back(std::move(image));
  }
  hosted_result(std::move(result), state);
}

void AnswerWriter::begin_text_block() {
  if (reply_.may_cite && !reply_.wants_json) {
    release_held_text();
  }
  block_start_ = text_part_is_open_ ? part_bytes_ : 0;
}

void AnswerWriter::cite_block(chat::Citation citation) {
  release_held_text();
  cite(std::move(citation), block_start_, part_bytes_);
}

void AnswerWriter::cite_characters(chat::Citation citation, std::int64_t begin, std::int64_t end) {
  release_held_text();
  const bool has_place = reply_.may_cite && end > begin;
  const std::size_t first =
      has_place ? skip_characters(part_text_, block_start_, begin) : part_bytes_;
  cite(std::move(citation), first,
       has_place ? skip_characters(part_text_, block_start_, end) : first);
}

void AnswerWriter::cite_passage(chat::Citation citation, std::string_view passage,
                                std::int64_t likely_byte) {
  constexpr std::int64_t kSlack = 4;
  release_held_text();
  std::size_t begin =
      part_text_.find(passage, static_cast<std::size_t>(std::max(kSlack, likely_byte) - kSlack));
  if (begin == std::string::npos) {
    begin = std::min(part_text_.find(passage), part_bytes_);
  }
  cite(std::move(citation), begin, begin + passage.size());
}

void AnswerWriter::cite(chat::Citation citation, std::size_t begin, std::size_t end) {
  if (part_bytes_ > 0) {
    citation.begin = std::min(begin, part_bytes_);
    citation.end = std::min(end, part_bytes_);
    emit(chat::CitationDelta{.citation = std::move(citation), .part_bytes = part_bytes_});
  }
}

void AnswerWriter::drop(std::string_view what) {
  what = utf8_head(what, kMaxDroppedNameBytes);
  if (dropped_.size() < kMaxDroppedNames && dropped_.emplace(what).second) {
    emit(chat::DroppedDelta{std::string(what)});
  }
}

void AnswerWriter::end_reasoning(chat::ProviderState state) {
  if (open_ != Open::kReasoning) {
    switch_to(Open::kNothing);
    last_part_takes_state_ = false;
  }
  keep_state(std::move(state));
}

void AnswerWriter::keep_state(chat::ProviderState state) {
  release_held_text();
  if (is_stopped()) {
    return;  // It would vouch for text that the client never saw.
  }
  if (!last_part_takes_state_) {
    switch_to(Open::kNothing);
    emit(chat::ReasoningDelta{});
  }
  emit(chat::StateDelta{std::move(state)});
  last_part_takes_state_ = false;
}

void AnswerWriter::close() {
  chat::Finish finish = std::move(*finish_);
  // Arguments that the cap cut off before their first byte must not pass as "{}".
  call_has_arguments_ |= finish.reason == FinishReason::kLength;
  switch_to(Open::kNothing);
  if (is_stopped()) {
    finish = {.reason = FinishReason::kStop, .stop_sequence = stop_.matched()};
  }
  if (finish.reason == FinishReason::kStop || finish.reason == FinishReason::kToolCalls) {
    finish.reason = call_ids_.empty() ? FinishReason::kStop : FinishReason::kToolCalls;
  }
  emit(std::move(finish));
}

void AnswerWriter::switch_to(Open kind) {
  if (kind == open_) {
    return;
  }
  release_held_text();
  if (open_ == Open::kCall && !call_has_arguments_) {
    arguments("{}");
  }
  if (chat::ProviderState state = std::exchange(late_state_, {});
      !state.origin.empty() && last_part_takes_state_) {
    keep_state(std::move(state));
  }
  open_ = kind;
}

void AnswerWriter::emit_text(std::string text, Json logprobs) {
  if (!text.empty() || logprobs.size() > 0) {
    if (!text_part_is_open_) {
      part_text_.clear();
      part_bytes_ = 0;
      block_start_ = 0;
    }
    part_bytes_ += text.size();
    if (reply_.may_cite) {
      part_text_ += text;
    }
    emit(chat::TextDelta{.text = std::move(text), .logprobs = std::move(logprobs)});
    last_part_takes_state_ = true;
  }
}

void AnswerWriter::release_held_text() {
  if (open_ == Open::kText) {
    const std::string rest = stop_.pass(fence_.flush());
    emit_text(rest + stop_.flush(), {});
  }
}

std::unique_ptr<Decoder> make_reply_decoder(std::unique_ptr<ReplyReader> reader, Reply reply,
                                            std::size_t max_event_bytes) {
  return std::make_unique<ReplyDecoder>(std::move(reader), std::move(reply), max_event_bytes);
}

std::int64_t token_count(const Json& counter, std::int64_t latest) {
  if (!counter.is_number()) {
    return latest;
  }
  return static_cast<std::int64_t>(std::clamp(counter.as_double(), 0.0, kMaxTokenCount));
}

ServiceTier served_tier(const Json& name, ServiceTier latest) {
  return name.is_string() ? parse_service_tier(name.as_string()).value_or(latest) : latest;
}

TokenUsage split_usage(std::int64_t all_input, std::int64_t cache_read, std::int64_t cache_write,
                       std::int64_t output, std::int64_t reasoning) {
  TokenUsage usage{.output = output, .reasoning = std::min(reasoning, output)};
  usage.cache_read = std::min(cache_read, all_input);
  usage.cache_write = std::min(cache_write, all_input - usage.cache_read);
  usage.input = all_input - usage.cache_read - usage.cache_write;
  return usage;
}

}  // namespace sandgate::providers

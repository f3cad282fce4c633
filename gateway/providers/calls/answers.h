// What receives a provider's reply, for each kind of call.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gateway/providers/calls/attempts.h"

namespace sandgate::upstream {

class ChatAnswer final : public Answer {
 public:
  using DecoderMaker = std::function<std::unique_ptr<providers::Decoder>()>;

  ChatAnswer(DecoderMaker make_decoder, const std::vector<std::string>& dropped,
             CallListener& listener)
      : make_decoder_(std::move(make_decoder)), dropped_(dropped), listener_(listener) {}

  void restart(std::function<void()> on_output) override {
    on_output_ = std::move(on_output);
    decoder_ = make_decoder_();
    deltas_.clear();
  }
  providers::Decoded<bool> receive(std::string_view bytes) override {
    providers::Decoded<void> fed = decoder_->feed(bytes, deltas_);
    const bool had_output = deliver();
    return fed ? providers::Decoded<bool>(had_output) : std::unexpected(std::move(fed.error()));
  }
  providers::Decoded<void> finish() override {
    providers::Decoded<void> finished = decoder_->finish(deltas_);
    deliver();
    return finished;
  }
  bool should_stop() override { return listener_.should_stop(); }
  bool wants_another_attempt() override { return listener_.wants_another_attempt(); }
  [[nodiscard]] bool has_begun() const override { return has_begun_; }

  [[nodiscard]] providers::Metering metering() const {
    return decoder_ ? decoder_->metering() : providers::Metering{};
  }

 private:
  // A text that is opened and still empty is no reason to give up retries and fallbacks.
  static bool is_blank(const chat::Delta& delta) {
    const auto* text = delta.as<chat::TextDelta>();
    return text != nullptr && text->text.empty();
  }

  bool deliver() {
    if (!has_begun_) {
      if (std::all_of(deltas_.begin(), deltas_.end(), is_blank)) {
        return false;
      }
      has_begun_ = true;
      on_output_();
      listener_.on_first_output(dropped_);
    }
    const bool had_output = !deltas_.empty();
    for (chat::Delta& delta : deltas_) {
      listener_.on_delta(std::move(delta));
    }
    deltas_.clear();
    return had_output;
  }

  DecoderMaker make_decoder_;
  const std::vector<std::string>& dropped_;
  CallListener& listener_;
  std::function<void()> on_output_;
  std::unique_ptr<providers::Decoder> decoder_;
  std::vector<chat::Delta> deltas_;
  bool has_begun_ = false;
};

class EmbeddingAnswer final : public Answer {
 public:
  EmbeddingAnswer(const providers::Adapter& adapter, std::size_t inputs,
                  const std::function<bool()>& must_stop)
      : adapter_(adapter), inputs_(inputs), must_stop_(must_stop) {}

  void restart(std::function<void()> on_output) override {
    on_output_ = std::move(on_output);
    collected_.body.clear();
  }
  providers::Decoded<bool> receive(std::string_view bytes) override {
    return collected_.receive(bytes);
  }
  providers::Decoded<void> finish() override {
    providers::Decoded<providers::Embeddings> decoded = adapter_.decode_embeddings(collected_.body);
    if (!decoded) {
      return std::unexpected(std::move(decoded.error()));
    }
    if (decoded->vectors.size() != inputs_) {
      return std::unexpected(providers::ProviderFault{
          .message = fmt::format("{} inputs gave {} vectors", inputs_, decoded->vectors.size())});
    }
    embeddings_ = std::move(*decoded);
    on_output_();
    return {};
  }
  bool should_stop() override { return must_stop_(); }
  bool wants_another_attempt() override { return !must_stop_(); }
  [[nodiscard]] bool has_begun() const override { return false; }

  providers::Embeddings take() { return std::move(embeddings_); }

 private:
  const providers::Adapter& adapter_;
  std::size_t inputs_;
  const std::function<bool()>& must_stop_;
  std::function<void()> on_output_;
  BodyReceiver collected_;
  providers::Embeddings embeddings_;
};

class RelayedAnswer final : public Answer {
 public:
  RelayedAnswer(RelayListener& listener, std::vector<std::string> dropped)
      : listener_(listener), dropped_(std::move(dropped)) {}

  void restart(std::function<void()> on_output) override { on_output_ = std::move(on_output); }
  void open(const ReplyHead& head) override {
    listener_.on_head({head.status, head.headers, dropped_});
  }
  providers::Decoded<bool> receive(std::string_view bytes) override {
    providers::Decoded<bool> had_output = listener_.on_bytes(bytes);
    if (had_output.value_or(false)) {
      note_output();
    }
    return had_output;
  }
  providers::Decoded<void> finish() override {
    providers::Decoded<void> finished = listener_.on_end();
    if (finished) {
      note_output();
    }
    return finished;
  }
  bool should_stop() override { return listener_.should_stop(); }
  bool wants_another_attempt() override { return listener_.wants_another_attempt(); }
  [[nodiscard]] bool has_begun() const override { return listener_.has_begun(); }

 private:
  void note_output() {
    if (on_output_) {
      std::exchange(on_output_, nullptr)();
    }
  }

  RelayListener& listener_;
  std::vector<std::string> dropped_;
  std::function<void()> on_output_;
};

}  // namespace sandgate::upstream

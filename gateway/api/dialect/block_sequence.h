// Responses and Messages show an answer as blocks, each of which ends before the next begins.
// Deltas are looser: a provider may interleave the arguments of its tool calls.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/chat/delta.h"

namespace sandgate::api {

struct Block {
  enum class Kind : std::uint8_t { kText, kReasoning, kRefusal, kToolCall };
  Kind kind = Kind::kText;
  std::string text;  // So far. A tool call's arguments.
  int call_index = 0;
  std::string call_id;
  std::string call_name;
  Json anthropic_state;  // Of reasoning. Known when the block ends, or at once if it has no text.
  std::vector<chat::Citation> citations;  // So far, with their places in `text`.
  bool is_cut_off = false;
};

class BlockWriter {
 public:
  virtual ~BlockWriter() = default;
  virtual void open_block(const Block& block) = 0;
  virtual void extend_block(const Block& block, const std::string& text, const Json& logprobs) = 0;
  // Its last citation is new.
  virtual void cite_block(const Block& block) = 0;
  virtual void close_block(const Block& block) = 0;
  // A call of a tool that the provider ran, or its result. No block is open.
  virtual void add_hosted(const chat::Part& part) = 0;
  // Names something that the reply cannot show.
  virtual void leave_out(std::string_view what) = 0;
};

// Leaves out empty text, and empty reasoning unless Anthropic signed it.
class BlockSequence {
 public:
  explicit BlockSequence(BlockWriter& writer) : writer_(writer) {}

  void add(const chat::Delta& delta);
  // Writes all that was held back, and ends the last block.
  void flush(bool is_cut_off = false);

 private:
  [[nodiscard]] bool must_wait(const chat::Delta& delta) const;
  void add_text(Block::Kind kind, const std::string& text, const Json& logprobs = {});
  void cite(const chat::CitationDelta& delta);
  void end_reasoning(const chat::ProviderState& state);
  void open(Block block);
  void extend(const std::string& text, const Json& logprobs);
  void close();

  BlockWriter& writer_;
  std::optional<Block> open_;
  std::optional<chat::Part> hosted_;  // It waits for its state, and is never set with `open_`.
  std::vector<chat::Delta> held_;     // They came while a tool call's arguments were unfinished.
  bool after_reasoning_ = false;
};

}  // namespace sandgate::api

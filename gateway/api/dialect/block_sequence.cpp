#include "gateway/api/dialect/block_sequence.h"

#include <algorithm>
#include <utility>

namespace sandgate::api {

using Kind = Block::Kind;

void BlockSequence::add(const chat::Delta& delta) {
  if (const auto* piece = delta.as<chat::ToolCallDelta>()) {
    if (open_ && open_->kind == Kind::kToolCall && open_->call_index == piece->index) {
      extend(piece->arguments, {});
      return;
    }
  }
  if (must_wait(delta)) {
    held_.push_back(delta);
    return;
  }
  if (const auto* text = delta.as<chat::TextDelta>()) {
    add_text(Kind::kText, text->text, text->logprobs);
  } else if (const auto* reasoning = delta.as<chat::ReasoningDelta>()) {
    add_text(Kind::kReasoning, reasoning->text);
  } else if (const auto* refusal = delta.as<chat::RefusalDelta>()) {
    add_text(Kind::kRefusal, refusal->text);
  } else if (const auto* call = delta.as<chat::ToolCallStart>()) {
    open({.kind = Kind::kToolCall,
          .call_index = call->index,
          .call_id = call->id,
          .call_name = call->name});
  } else if (const auto* citation = delta.as<chat::CitationDelta>()) {
    cite(*citation);
  } else if (const auto* use = delta.as<chat::HostedCall>()) {
    close();
    hosted_ = chat::Part{.content = *use};
  } else if (const auto* result = delta.as<chat::HostedResult>()) {
    close();
    hosted_ = chat::Part{.content = *result};
  } else if (const auto* state = delta.as<chat::StateDelta>()) {
    if (after_reasoning_) {
      end_reasoning(state->state);
    } else if (hosted_ && state->state.data.has("block")) {
      hosted_->state = state->state;
      close();
    }
  }
  after_reasoning_ = delta.as<chat::ReasoningDelta>() != nullptr;
}

void BlockSequence::flush(bool is_cut_off) {
  while (!held_.empty()) {
    close();
    for (const chat::Delta& delta : std::exchange(held_, {})) {
      add(delta);
    }
  }
  if (open_) {
    open_->is_cut_off = is_cut_off;
  }
  close();
}

bool BlockSequence::must_wait(const chat::Delta& delta) const {
  if (!held_.empty()) {
    return true;
  }
  const bool may_begin_block =
      delta.as<chat::StateDelta>() == nullptr && delta.as<chat::Finish>() == nullptr;
  return may_begin_block && open_ && open_->kind == Kind::kToolCall && !Json::parse(open_->text);
}

void BlockSequence::add_text(Kind kind, const std::string& text, const Json& logprobs) {
  if (text.empty()) {
    return;
  }
  if (!open_ || open_->kind != kind) {
    open({.kind = kind});
  }
  extend(text, logprobs);
}

void BlockSequence::cite(const chat::CitationDelta& delta) {
  if (!open_ || open_->kind != Kind::kText) {
    writer_.leave_out("citations");
    return;
  }
  // The block and the provider's part end at the same place, but need not begin there.
  const auto place = [&delta, size = open_->text.size()](std::size_t offset) {
    return size - std::min(size, delta.part_bytes - std::min(offset, delta.part_bytes));
  };
  chat::Citation& citation = open_->citations.emplace_back(delta.citation);
  citation.end = place(citation.end);
  citation.begin = std::min(place(citation.begin), citation.end);
  writer_.cite_block(*open_);
}

void BlockSequence::end_reasoning(const chat::ProviderState& state) {
  const Json signed_state = state.origin == "anthropic" ? state.data : Json();
  if (open_ && open_->kind == Kind::kReasoning) {
    open_->anthropic_state = signed_state;
    close();
  } else if (!signed_state.is_null()) {
    open({.kind = Kind::kReasoning, .anthropic_state = signed_state});
    close();
  }
}

void BlockSequence::open(Block block) {
  close();
  open_ = std::move(block);
  writer_.open_block(*open_);
}

void BlockSequence::extend(const std::string& text, const Json& logprobs) {
  if (!text.empty()) {
    open_->text += text;
    writer_.extend_block(*open_, text, logprobs);
  }
}

void BlockSequence::close() {
  if (open_) {
    writer_.close_block(*open_);
    open_.reset();
  }
  if (hosted_) {
    writer_.add_hosted(*hosted_);
    hosted_.reset();
  }
}

}  // namespace sandgate::api

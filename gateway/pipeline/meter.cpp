#include "gateway/pipeline/meter.h"

#include <algorithm>

namespace sandgate::pipeline {

void Meter::Tally::add(const std::string& piece) {
  bytes += std::ssize(piece);
  pieces += piece.empty() ? 0 : 1;
}

std::int64_t Meter::Tally::tokens() const { return std::max(pieces, estimate_tokens(bytes)); }

template <typename Content>
void Meter::count(const Content& content) {
  if constexpr (requires { content.text; }) {
    output_.add(content.text);
  } else if constexpr (requires { content.arguments; }) {
    output_.add(content.arguments);
  } else if constexpr (requires { content.name; }) {
    output_.add(content.name);
  }
}

Status Meter::on_encoded(const std::vector<std::string>& dropped_parameters) {
  return guard_.prepare(dropped_parameters);
}

void Meter::on_first_output(const std::vector<std::string>& dropped_parameters) {
  has_output_ = true;
  start_.dropped_parameters.insert(start_.dropped_parameters.begin(), dropped_parameters.begin(),
                                   dropped_parameters.end());
  guard_.on_begin(start_);
}

void Meter::on_delta(chat::Delta delta) {
  std::visit([this](const auto& content) { count(content); }, delta.content);
  guard_.on_delta(std::move(delta));
}

bool Meter::should_stop() {
  return departure_.should_stop(was_abandoned() || guard_.should_stop());
}

bool Meter::wants_another_attempt() { return !was_abandoned() && !guard_.should_stop(); }

TokenUsage Meter::estimate() const {
  return {.input = call_.size.estimated_tokens(), .output = output_.tokens()};
}

}  // namespace sandgate::pipeline

#include "gateway/execution/secrets/masking.h"

#include <algorithm>

namespace sandgate::execution {
namespace {

// No more encodings are added past this size, which is about 28 MB.
constexpr std::size_t kMaxNodes = 1'000'000;
constexpr std::size_t kShortestMaskedStart = 4;
// Tables and logs shorten a long value to its start and an ellipsis.
constexpr std::size_t kShortestAbbreviation = 12;
constexpr std::string_view kThreeDots = "...";
constexpr std::string_view kEllipsis = "…";

}  // namespace

SecretPatterns::SecretPatterns(const std::vector<Secret>& secrets, std::size_t min_bytes)
    : nodes_(1) {
  std::vector<Secret> masked = secrets;
  std::erase_if(masked, [&](const Secret& secret) { return secret.value.size() < min_bytes; });
  // The shortest come first, so that a few huge values cannot use up the room for encodings.
  std::ranges::stable_sort(masked, {}, [](const Secret& secret) { return secret.value.size(); });
  add_spellings(masked, {plain_parts, encoded_once, encoded_twice});
  add_values(masked);
}

SecretPatterns SecretPatterns::for_echoes(const std::vector<Secret>& secrets) {
  SecretPatterns patterns;
  patterns.keeps_length_ = true;
  patterns.add_spellings(secrets, {echoes_of});
  patterns.add_values(secrets);
  return patterns;
}

void SecretPatterns::add_values(const std::vector<Secret>& secrets) {
  for (const Secret& secret : secrets) {
    add(secret.value, static_cast<std::uint32_t>(labels_.size()));
    labels_.push_back("[secret " + secret.name + "]");
  }
  link_fallbacks();
}

void SecretPatterns::add_spellings(
    const std::vector<Secret>& secrets,
    std::initializer_list<Spellings (*)(const std::string&)> spellers) {
  for (const auto spell : spellers) {
    for (std::uint32_t secret = 0; secret < secrets.size(); ++secret) {
      for (const std::string& spelling : spell(secrets[secret].value)) {
        if (nodes_.size() + spelling.size() > kMaxNodes) {
          return;
        }
        add(spelling, secret);
      }
    }
  }
}

void SecretPatterns::add(std::string_view pattern, std::uint32_t secret) {
  Index node = 0;
  for (const char character : pattern) {
    const auto byte = static_cast<unsigned char>(character);
    Index child = child_of(node, byte);
    if (child == 0) {
      child = static_cast<Index>(nodes_.size());
      nodes_.push_back({.byte = byte,
                        .sibling = nodes_[node].first_child,
                        .depth = nodes_[node].depth + 1,
                        .secret = secret});
      nodes_[node].first_child = child;
    }
    node = child;
  }
  nodes_[node].longest_match = node;
  nodes_[node].secret = secret;
}

void SecretPatterns::link_fallbacks() {
  std::vector<Index> by_depth = {0};
  for (std::size_t next = 0; next < by_depth.size(); ++next) {
    const Index parent = by_depth[next];
    for (Index child = nodes_[parent].first_child; child != 0; child = nodes_[child].sibling) {
      Node& node = nodes_[child];
      node.fallback = parent == 0 ? 0 : step(nodes_[parent].fallback, node.byte);
      if (node.longest_match == 0) {
        node.longest_match = nodes_[node.fallback].longest_match;
      }
      by_depth.push_back(child);
    }
  }
}

SecretPatterns::Index SecretPatterns::child_of(Index node, unsigned char byte) const {
  Index child = nodes_[node].first_child;
  while (child != 0 && nodes_[child].byte != byte) {
    child = nodes_[child].sibling;
  }
  return child;
}

SecretPatterns::Index SecretPatterns::step(Index node, unsigned char byte) const {
  while (true) {
    const Index child = child_of(node, byte);
    if (child != 0 || node == 0) {
      return child;
    }
    node = nodes_[node].fallback;
  }
}

std::string SecretPatterns::mask(std::string_view text) const {
  Masker masker(*this);
  std::string masked = masker.feed(text);
  return masked += masker.finish(false);
}

std::string Masker::feed(std::string_view bytes) {
  if (patterns_->labels_.empty()) {
    return std::string(bytes);
  }
  std::size_t position = held_from_ + held_.size();
  held_ += bytes;
  for (const char byte : bytes) {
    if (!abbreviation_ && (byte == kThreeDots.front() || byte == kEllipsis.front()) &&
        patterns_->nodes_[state_].depth >= kShortestAbbreviation) {
      abbreviation_ = {.node = state_, .end = position};
    }
    state_ = patterns_->step(state_, static_cast<unsigned char>(byte));
    ++position;
    if (const auto match = patterns_->nodes_[state_].longest_match; match != 0) {
      note_match(match, position);
    }
    follow_abbreviation(position);
  }
  std::size_t until = position - patterns_->nodes_[state_].depth;
  if (abbreviation_) {
    until = std::min(until, abbreviation_->end - patterns_->nodes_[abbreviation_->node].depth);
  }
  return release(until);
}

void Masker::follow_abbreviation(std::size_t position) {
  if (!abbreviation_) {
    return;
  }
  const std::string_view after = std::string_view(held_).substr(abbreviation_->end - held_from_,
                                                                position - abbreviation_->end);
  if (after == kThreeDots || after == kEllipsis) {
    note_match(abbreviation_->node, abbreviation_->end);
    abbreviation_.reset();
  } else if (!kThreeDots.starts_with(after) && !kEllipsis.starts_with(after)) {
    abbreviation_.reset();
  }
}

std::string Masker::finish(bool was_cut_off) {
  const std::size_t end = held_from_ + held_.size();
  if (was_cut_off && patterns_->nodes_[state_].depth >= kShortestMaskedStart) {
    note_match(state_, end);
  }
  state_ = 0;
  abbreviation_.reset();
  return release(end);
}

void Masker::note_match(SecretPatterns::Index node, std::size_t end) {
  const SecretPatterns::Node& match = patterns_->nodes_[node];
  const Span span{.begin = end - match.depth, .end = end, .secret = match.secret};
  while (!spans_.empty() && spans_.back().begin >= span.begin) {
    spans_.pop_back();
  }
  spans_.push_back(span);
}

// No later match can begin before `until`.
std::string Masker::release(std::size_t until) {
  std::string out;
  const auto copy_plain_text = [&](std::size_t end) {
    const std::size_t begin = std::max(held_from_, last_masked_.end);
    if (begin < end) {
      out.append(held_, begin - held_from_, end - begin);
    }
  };
  auto span = spans_.begin();
  for (; span != spans_.end() && span->begin < until; ++span) {
    copy_plain_text(span->begin);
    const bool continues_last =
        span->begin < last_masked_.end && span->secret == last_masked_.secret;
    std::string label = continues_last ? "" : patterns_->labels_[span->secret];
    if (patterns_->keeps_length_) {
      span->end = std::max(span->end, last_masked_.end);
      const std::size_t length = span->end - std::max(span->begin, last_masked_.end);
      label = label.size() <= length ? label : "";
      label.resize(length, '*');
    }
    out += label;
    last_masked_ = *span;
  }
  spans_.erase(spans_.begin(), span);
  copy_plain_text(until);
  held_.erase(0, until - held_from_);
  held_from_ = until;
  return out;
}

}  // namespace sandgate::execution

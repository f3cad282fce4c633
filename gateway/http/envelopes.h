// The framing of Connect's streams: a byte of flags, a length in four bytes, and the content.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/result.h"

namespace sandgate::http {

constexpr std::uint8_t kMessageEnvelope = 0;
constexpr std::uint8_t kLastEnvelope = 2;  // It holds {} or {error: {code, message}}.

std::string envelope(std::uint8_t flags, std::string_view content);

// Takes a stream in pieces that are split anywhere.
class EnvelopeReader {
 public:
  using Receiver = std::function<Status(std::uint8_t flags, std::string_view content)>;

  explicit EnvelopeReader(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  // kTooLarge as soon as an envelope says that it is longer than the limit.
  Status feed(std::string_view bytes, const Receiver& receive);
  [[nodiscard]] std::size_t unread_bytes() const { return unread_.size(); }

 private:
  std::size_t max_bytes_;
  std::string unread_;
};

}  // namespace sandgate::http

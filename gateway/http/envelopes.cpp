#include "gateway/http/envelopes.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <cstring>

namespace sandgate::http {
namespace {

constexpr std::size_t kEnvelopeHeadBytes = 1 + sizeof(std::uint32_t);

}  // namespace

std::string envelope(std::uint8_t flags, std::string_view content) {
  std::string framed(kEnvelopeHeadBytes, static_cast<char>(flags));
  const std::uint32_t size = htonl(static_cast<std::uint32_t>(content.size()));
  std::memcpy(&framed[1], &size, sizeof size);
  return framed += content;
}

Status EnvelopeReader::feed(std::string_view bytes, const Receiver& receive) {
  unread_ += bytes;
  std::string_view rest = unread_;
  while (rest.size() >= kEnvelopeHeadBytes) {
    std::uint32_t stated = 0;
    std::memcpy(&stated, &rest[1], sizeof stated);
    const std::size_t size = ntohl(stated);
    if (size > max_bytes_) {
      return fail(Code::kTooLarge,
                  fmt::format("A message has {} bytes, and the limit is {}", size, max_bytes_));
    }
    if (rest.size() < kEnvelopeHeadBytes + size) {
      break;
    }
    TRY_OK(receive(static_cast<std::uint8_t>(rest[0]), rest.substr(kEnvelopeHeadBytes, size)));
    rest.remove_prefix(kEnvelopeHeadBytes + size);
  }
  unread_.erase(0, unread_.size() - rest.size());
  return {};
}

}  // namespace sandgate::http

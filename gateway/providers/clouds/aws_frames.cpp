#include "gateway/providers/clouds/aws_frames.h"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <map>

#include "common/config.h"
#include "common/crypto.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::providers {
namespace {

// A frame is its length, the length of its headers, a checksum, headers, a payload and a checksum.
constexpr std::size_t kWord = 4;
constexpr std::size_t kPrelude = 3 * kWord;
constexpr std::size_t kMaxFrameBytes = 32 * kMiB;

constexpr int kSized = -1;  // The value follows two bytes of length.
constexpr std::array<int, 10> kValueBytesByType = {0, 0, 1, 2, 4, 8, kSized, kSized, 8, 16};

constexpr std::pair<std::string_view, std::string_view> kErrorOfException[] = {
    {"throttlingException", "rate_limit_error"},
    {"validationException", "invalid_request_error"},
    {"modelTimeoutException", "timeout_error"},
    {"serviceUnavailableException", "overloaded_error"},
};

using FrameHeaders = std::map<std::string_view, std::string_view>;

std::size_t big_endian(std::string_view bytes) {
  constexpr unsigned kBitsPerByte = 8;
  std::size_t number = 0;
  for (const char byte : bytes) {
    number = number << kBitsPerByte | static_cast<unsigned char>(byte);
  }
  return number;
}

bool ends_in_its_checksum(std::string_view bytes) {
  const std::size_t size = bytes.size() - kWord;
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), size) ==
         big_endian(bytes.substr(size));
}

std::optional<FrameHeaders> read_frame_headers(std::string_view bytes) {
  bool is_whole = true;
  const auto take = [&](std::size_t count) {
    is_whole = is_whole && count <= bytes.size();
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(taken.size());
    return taken;
  };
  FrameHeaders headers;
  while (!bytes.empty()) {
    const std::string_view name = take(big_endian(take(1)));
    const std::size_t type = big_endian(take(1));
    if (type >= kValueBytesByType.size()) {
      return std::nullopt;
    }
    const int size = kValueBytesByType.at(type);
    headers[name] = take(size == kSized ? big_endian(take(2)) : static_cast<std::size_t>(size));
  }
  return is_whole ? std::optional(std::move(headers)) : std::nullopt;
}

Json error_event(std::string_view exception, const Json& payload) {
  Json error = Json::object({{"type", "api_error"}, {"message", "The provider failed."}});
  for (const auto& [name, type] : kErrorOfException) {
    if (name == exception) {
      error = Json::object({{"type", type}, {"message", payload["message"].as_string()}});
    }
  }
  return Json::object({{"type", "error"}, {"error", std::move(error)}});
}

Decoded<void> read_frame(std::string_view frame, std::size_t header_bytes, std::string& events) {
  std::optional<FrameHeaders> headers = read_frame_headers(frame.substr(kPrelude, header_bytes));
  if (!headers || !ends_in_its_checksum(frame)) {
    return broken_reply("a frame of the stream is damaged");
  }
  const std::size_t start = kPrelude + header_bytes;
  const Json payload =
      Json::parse(frame.substr(start, frame.size() - start - kWord)).value_or(Json());
  Json event;
  if ((*headers)[":message-type"] != "event") {
    event = error_event((*headers)[":exception-type"], payload);
  } else if ((*headers)[":event-type"] == "chunk") {
    event = Json::parse(from_base64(payload["bytes"].as_string()).value_or("")).value_or(Json());
    event.erase("amazon-bedrock-invocationMetrics");
  } else {
    return {};
  }
  const std::string& type = event["type"].as_string();
  if (type.empty() || type.find_first_of("\r\n") != std::string::npos) {
    return broken_reply("a frame of the stream holds no event");
  }
  events += fmt::format("event: {}\ndata: {}\n\n", type, event.dump());
  return {};
}

}  // namespace

Decoded<void> AwsFrameReader::feed(std::string_view bytes, std::string& events) {
  unread_ += bytes;
  std::string_view rest = unread_;
  while (rest.size() >= kPrelude) {
    const std::size_t size = big_endian(rest.substr(0, kWord));
    const std::size_t header_bytes = big_endian(rest.substr(kWord, kWord));
    if (!ends_in_its_checksum(rest.substr(0, kPrelude)) || size > kMaxFrameBytes ||
        size < kPrelude + header_bytes + kWord) {
      return broken_reply("the stream is not made of frames");
    }
    if (rest.size() < size) {
      break;
    }
    if (Decoded<void> read = read_frame(rest.substr(0, size), header_bytes, events); !read) {
      return read;
    }
    rest.remove_prefix(size);
  }
  unread_.erase(0, unread_.size() - rest.size());
  return {};
}

}  // namespace sandgate::providers

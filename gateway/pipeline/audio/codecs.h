// Private to measure_audio(): the length of each codec's packets, and the containers around them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "gateway/pipeline/audio/audio_length.h"

namespace sandgate::pipeline::audio {

using Measured = std::optional<AudioLength>;

// These three read past the end as nothing, so a file that is cut off needs no checks of its own.
inline std::string_view slice(std::string_view bytes, std::uint64_t at,
                              std::uint64_t count = std::string_view::npos) {
  return bytes.substr(std::min<std::uint64_t>(at, bytes.size()), count);
}

inline std::uint64_t big_endian(std::string_view bytes, std::uint64_t at, std::size_t count) {
  std::uint64_t value = 0;
  for (std::uint64_t place = at; place < at + count; ++place) {
    value = value << 8 | (place < bytes.size() ? static_cast<unsigned char>(bytes[place]) : 0U);
  }
  return value;
}

inline std::uint64_t little_endian(std::string_view bytes, std::uint64_t at, std::size_t count) {
  return __builtin_bswap64(big_endian(bytes, at, count)) >> (64 - 8 * count);
}

class Codec {
 public:
  static Codec opus() { return {Kind::kOpus, 0, 0}; }
  // Each of these takes the codec's own description of the stream, and gives nothing if it is of
  // another kind.
  static std::optional<Codec> vorbis(std::string_view identification_header);
  static std::optional<Codec> aac(std::string_view audio_specific_config);
  // Nothing unless both are above 0.
  static std::optional<Codec> fixed(std::uint64_t samples, std::uint64_t rate);

  [[nodiscard]] AudioLength packet(std::string_view bytes) const;
  // For packets whose bytes are not looked at.
  [[nodiscard]] AudioLength packets(std::uint64_t count) const;

 private:
  enum class Kind : std::uint8_t { kFixed, kOpus, kVorbis };

  Codec(Kind kind, double shortest, double longest)
      : kind_(kind), shortest_(shortest), longest_(longest) {}

  Kind kind_;
  double shortest_;
  double longest_;
};

// Streams whose frames are found by their headers, as a decoder finds them.
Measured measure_mpeg_frames(std::string_view bytes);
Measured measure_flac_frames(std::string_view bytes);

Measured measure_ogg(std::string_view file);
Measured measure_webm(std::string_view file);
Measured measure_mp4(std::string_view file);

}  // namespace sandgate::pipeline::audio

#include "gateway/pipeline/audio/audio_length.h"

#include "gateway/pipeline/audio/codecs.h"

namespace sandgate::pipeline {
namespace {

using audio::big_endian;
using audio::little_endian;
using audio::Measured;
using audio::slice;

// 0 unless the samples are plain: integers, floats, A-law or mu-law.
std::uint64_t wav_bytes_per_second(std::string_view format) {
  constexpr std::uint64_t kExtensible = 0xFFFE;
  const bool is_extensible = little_endian(format, 0, 2) == kExtensible;
  const std::uint64_t coding = little_endian(format, is_extensible ? 24 : 0, 2);
  if (coding != 1 && coding != 3 && coding != 6 && coding != 7) {
    return 0;
  }
  const std::uint64_t sample_bytes = coding >= 6 ? 1 : little_endian(format, 14, 2) / 8;
  return little_endian(format, 2, 2) * little_endian(format, 4, 4) * sample_bytes;
}

Measured measure_wav(std::string_view file) {
  std::optional<std::uint64_t> rate;
  for (std::uint64_t at = 12; at < file.size();) {
    const std::string_view name = slice(file, at, 4);
    const std::uint64_t size = little_endian(file, at + 4, 4);
    const std::string_view rest = slice(file, at + 8);
    if (name == "fmt ") {
      const std::uint64_t stated = wav_bytes_per_second(slice(rest, 0, size));
      rate = std::min(rate.value_or(stated), stated);
    } else if (name == "data" && rate.value_or(0) > 0) {
      // A recorder that streams states a size of 0 or one far too large, so all the rest counts.
      const double seconds = static_cast<double>(rest.size()) / static_cast<double>(*rate);
      return AudioLength{seconds, seconds};
    }
    at += 8 + size + size % 2;
  }
  return std::nullopt;
}

// A tag can hold a picture, whose bytes may look like frames.
std::string_view without_id3_tags(std::string_view file) {
  constexpr std::size_t kHeadBytes = 10;
  while (file.starts_with("ID3")) {
    std::uint64_t size = 0;
    for (std::size_t at = 6; at < kHeadBytes; ++at) {
      size = size << 7 | (big_endian(file, at, 1) & 0x7F);
    }
    file = slice(file, kHeadBytes + size);
  }
  return file;
}

Measured measure_by_format(std::string_view file) {
  if (slice(file, 8, 4) == "WAVE") {
    return file.starts_with("RIFX") ? std::nullopt : measure_wav(file);
  }
  if (file.starts_with("fLaC")) {
    return audio::measure_flac_frames(file);
  }
  if (file.starts_with("OggS")) {
    return audio::measure_ogg(file);
  }
  if (file.starts_with("\x1A\x45\xDF\xA3")) {
    return audio::measure_webm(file);
  }
  return slice(file, 4, 4) == "ftyp" ? audio::measure_mp4(file) : audio::measure_mpeg_frames(file);
}

}  // namespace

std::optional<AudioLength> measure_audio(std::string_view file) {
  const Measured length = measure_by_format(without_id3_tags(file));
  return length && length->likely > 0 ? length : std::nullopt;
}

}  // namespace sandgate::pipeline

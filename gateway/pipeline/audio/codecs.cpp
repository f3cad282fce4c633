#include "gateway/pipeline/audio/codecs.h"

#include <array>
#include <bit>

namespace sandgate::pipeline::audio {
namespace {

constexpr double kUsualOpusPacket = 0.02;
constexpr double kLongestOpusPacket = 0.12;
constexpr std::uint64_t kAacFrameSamples = 1024;
constexpr std::array<std::uint64_t, 16> kAacRates = {
    96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350};

double seconds_of(std::uint64_t samples, std::uint64_t rate) {
  return static_cast<double>(samples) / static_cast<double>(rate);
}

// RFC 6716, section 3.1.
double opus_packet_seconds(std::string_view packet) {
  constexpr std::array<double, 4> kSilk = {0.01, 0.02, 0.04, 0.06};
  constexpr std::array<double, 4> kCelt = {0.0025, 0.005, 0.01, 0.02};
  const std::uint64_t first = big_endian(packet, 0, 1);
  const std::uint64_t config = first >> 3;
  const double frame = config < 16 ? kSilk[config % (config < 12 ? 4 : 2)] : kCelt[config % 4];
  const std::array<std::uint64_t, 4> frames = {1, 2, 2, big_endian(packet, 1, 1) & 0x3F};
  return std::min(frame * static_cast<double>(frames[first & 3]), kLongestOpusPacket);
}

struct Frame {
  std::size_t bytes = 0;  // 0 if the header is not valid.
  double seconds = 0;
};

Frame adts_frame(std::string_view at) {
  constexpr std::size_t kHeaderBytes = 7;
  const std::uint64_t header = big_endian(at, 0, kHeaderBytes);
  const std::uint64_t rate = kAacRates[header >> 34 & 15];
  const std::size_t bytes = header >> 13 & 0x1FFF;
  if (rate == 0 || bytes < kHeaderBytes) {
    return {};
  }
  return {bytes, seconds_of(kAacFrameSamples * ((header & 3) + 1), rate)};
}

Frame mpeg_frame(std::string_view at) {
  // In kbit/s: layers I to III of MPEG-1, then layer I and the other two of the later versions.
  static constexpr std::uint16_t kBitRates[5][16] = {
      {0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448},
      {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384},
      {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
      {0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256},
      {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}};
  constexpr std::array<std::uint64_t, 4> kRates = {44100, 48000, 32000};
  const std::uint64_t header = big_endian(at, 0, 4);
  const std::uint64_t version = header >> 19 & 3;  // 3 is MPEG-1, 2 is MPEG-2 and 0 is MPEG-2.5.
  const std::uint64_t layer = 4 - (header >> 17 & 3);
  if (header >> 21 != 0x7FF || version == 1) {
    return {};
  }
  if (layer == 4) {
    return version >= 2 ? adts_frame(at) : Frame{};
  }
  const bool is_first = version == 3;
  const std::uint64_t rate = kRates[header >> 10 & 3] >> (version == 0 ? 2 : 3 - version);
  const std::uint64_t row = is_first ? layer - 1 : std::min<std::uint64_t>(layer + 2, 4);
  const std::uint64_t bytes_per_second = kBitRates[row][header >> 12 & 15] * std::uint64_t{125};
  if (rate == 0 || bytes_per_second == 0) {
    return {};
  }
  const std::uint64_t samples = layer == 1 ? 384 : (layer == 3 && !is_first ? 576 : 1152);
  const std::uint64_t slot = layer == 1 ? 4 : 1;
  const std::uint64_t slots = samples * bytes_per_second / rate / slot + (header >> 9 & 1);
  return {slots * slot, seconds_of(samples, rate)};
}

bool has_valid_crc8(std::string_view header_and_crc) {
  std::uint8_t crc = 0;
  for (const char byte : header_and_crc) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) {
      crc = static_cast<std::uint8_t>(crc << 1 ^ ((crc & 0x80) != 0 ? 7 : 0));
    }
  }
  return crc == 0;
}

// RFC 9639, section 9.1. Gives 0 where there is no header.
double flac_frame_seconds(std::string_view at, std::uint64_t stream_rate) {
  constexpr std::array<std::uint64_t, 16> kBlocks = {
      0, 192, 576, 1152, 2304, 4608, 0, 0, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  constexpr std::array<std::uint64_t, 16> kRates = {0,     88200, 176400, 192000, 8000,  16000,
                                                    22050, 24000, 32000,  44100,  48000, 96000};
  const std::uint64_t header = big_endian(at, 0, 4);
  if (header >> 17 != 0x7FFC || (header & 1) != 0 || (header >> 4 & 15) > 10) {
    return 0;
  }
  // The frame's number is coded as UTF-8 is.
  std::size_t end =
      4 + std::max(1, std::countl_one(static_cast<std::uint8_t>(big_endian(at, 4, 1))));
  const auto take = [&](std::size_t count) {
    return big_endian(at, (end += count) - count, count);
  };
  const std::uint64_t block_code = header >> 12 & 15;
  const std::uint64_t samples =
      block_code == 6 || block_code == 7 ? take(block_code - 5) + 1 : kBlocks[block_code];
  const std::uint64_t rate_code = header >> 8 & 15;
  std::uint64_t rate = rate_code == 0 ? stream_rate : kRates[rate_code];
  if (rate_code == 12) {
    rate = take(1) * 1000;
  } else if (rate_code == 13 || rate_code == 14) {
    rate = take(2) * (rate_code == 14 ? 10 : 1);
  }
  if (rate == 0 || !has_valid_crc8(slice(at, 0, end + 1))) {
    return 0;
  }
  return seconds_of(samples, rate);
}

}  // namespace

std::optional<Codec> Codec::fixed(std::uint64_t samples, std::uint64_t rate) {
  if (samples == 0 || rate == 0) {
    return std::nullopt;
  }
  return Codec(Kind::kFixed, seconds_of(samples, rate), seconds_of(samples, rate));
}

std::optional<Codec> Codec::vorbis(std::string_view header) {
  const std::uint64_t rate = little_endian(header, 12, 4);
  if (!header.starts_with("\x01vorbis") || rate == 0) {
    return std::nullopt;
  }
  // Blocks overlap by half.
  const std::uint64_t exponents = big_endian(header, 28, 1);
  const double shortest = seconds_of(1U << (exponents & 15), 2 * rate);
  return Codec(Kind::kVorbis, shortest,
               std::max(shortest, seconds_of(1U << (exponents >> 4), 2 * rate)));
}

std::optional<Codec> Codec::aac(std::string_view config) {
  constexpr std::uint64_t kHighEfficiency = 5;
  constexpr std::uint64_t kHighEfficiencyV2 = 29;
  const std::uint64_t bits = big_endian(config, 0, 2);
  const std::uint64_t profile = bits >> 11;
  if (profile == 0 || (profile > kHighEfficiency && profile != kHighEfficiencyV2)) {
    return std::nullopt;
  }
  return fixed(kAacFrameSamples, kAacRates[bits >> 7 & 15]);
}

AudioLength Codec::packet(std::string_view bytes) const {
  if (kind_ == Kind::kOpus) {
    const double seconds = opus_packet_seconds(bytes);
    return {seconds, seconds};
  }
  // Vorbis encoders use two modes, of which the first has the short blocks.
  const bool is_short = kind_ == Kind::kVorbis && (big_endian(bytes, 0, 1) & 2) == 0;
  return {is_short ? shortest_ : longest_, longest_};
}

AudioLength Codec::packets(std::uint64_t count) const {
  const auto times = static_cast<double>(count);
  return kind_ == Kind::kOpus ? AudioLength{times * kUsualOpusPacket, times * kLongestOpusPacket}
                              : AudioLength{times * longest_, times * longest_};
}

Measured measure_mpeg_frames(std::string_view bytes) {
  double seconds = 0;
  std::size_t framed_bytes = 0;
  std::size_t next = 0;  // Where the last frame ended.
  for (std::size_t at = bytes.find('\xFF'); at != std::string_view::npos;
       at = bytes.find('\xFF', at)) {
    const Frame frame = mpeg_frame(bytes.substr(at));
    // Other bytes can look like a header, but seldom like two in a row.
    const bool is_frame =
        frame.bytes > 0 && (at == next || mpeg_frame(slice(bytes, at + frame.bytes)).bytes > 0);
    if (is_frame) {
      seconds += frame.seconds;
      framed_bytes += frame.bytes;
      next = at + frame.bytes;
    }
    at = is_frame ? next : at + 1;
  }
  // A file that is mostly something else has its audio in a form that was not understood.
  return framed_bytes > bytes.size() / 2 ? Measured({seconds, seconds}) : std::nullopt;
}

Measured measure_flac_frames(std::string_view bytes) {
  constexpr std::size_t kRateAfterMark = 18;
  const std::uint64_t rate = big_endian(slice(bytes, bytes.find("fLaC")), kRateAfterMark, 3) >> 4;
  double seconds = 0;
  for (std::size_t at = bytes.find('\xFF'); at != std::string_view::npos;
       at = bytes.find('\xFF', at + 1)) {
    seconds += flac_frame_seconds(bytes.substr(at), rate);
  }
  return AudioLength{seconds, seconds};
}

}  // namespace sandgate::pipeline::audio

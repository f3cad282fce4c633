// Ogg, WebM and MP4. All audio tracks are added up, and one of an unknown codec spoils the count.
#include <bit>
#include <map>
#include <vector>

#include "gateway/pipeline/audio/codecs.h"

namespace sandgate::pipeline::audio {
namespace {

constexpr std::size_t kMaxTracks = 64;

struct OggStream {
  std::optional<Codec> codec;
  int headers_left = 0;
};

OggStream open_ogg_stream(std::string_view first_packet) {
  if (first_packet.starts_with("OpusHead")) {
    return {Codec::opus(), 2};
  }
  return {Codec::vorbis(first_packet), 3};
}

// A number of EBML, whose first set bit gives its length. An element's id keeps that bit.
std::uint64_t take_ebml_number(std::string_view& rest, bool is_id = false) {
  const auto first = static_cast<std::uint8_t>(big_endian(rest, 0, 1));
  const std::size_t length = std::min(std::countl_zero(first) + 1, 8);
  const std::uint64_t value = big_endian(rest, 0, length);
  rest = slice(rest, length);
  return is_id ? value : value & ((std::uint64_t{1} << (7 * length)) - 1);
}

struct WebmTrack {
  [[nodiscard]] std::optional<Codec> codec() const {
    if (name == "A_OPUS") {
      return Codec::opus();
    }
    if (name == "A_VORBIS") {
      return Codec::vorbis(slice(setup, setup.substr(0, 1024).find("\x01vorbis")));
    }
    return name == "A_AAC" ? Codec::aac(setup) : std::nullopt;
  }

  std::uint64_t number = 0;
  std::string_view name;
  std::string_view setup;
};

// False if the block is audio of an unknown codec.
bool add_webm_block(std::string_view block, const std::vector<WebmTrack>& tracks,
                    AudioLength& length) {
  const auto track = std::ranges::find(tracks, take_ebml_number(block), &WebmTrack::number);
  if (track == tracks.end() || !track->name.starts_with("A_")) {
    return track != tracks.end();
  }
  const std::optional<Codec> codec = track->codec();
  if (codec) {
    const bool is_laced = (big_endian(block, 2, 1) & 6) != 0;
    length +=
        is_laced ? codec->packets(big_endian(block, 3, 1) + 1) : codec->packet(slice(block, 3));
  }
  return codec.has_value();
}

// Takes a descriptor's tag and length, and gives the tag.
std::uint64_t enter_descriptor(std::string_view& rest) {
  const std::uint64_t tag = big_endian(rest, 0, 1);
  std::size_t last = 1;
  while (last < 4 && big_endian(rest, last, 1) >= 0x80) {
    ++last;
  }
  rest = slice(rest, last + 1);
  return tag;
}

std::optional<Codec> codec_of_sample_entry(std::string_view entry) {
  const std::string_view format = slice(entry, 4, 4);
  const std::string_view details = slice(entry, 8);
  if (format == "Opus") {
    return Codec::opus();
  }
  if (format == "alac") {
    const std::string_view cookie = slice(details, details.rfind("alac"));
    return Codec::fixed(big_endian(cookie, 8, 4), big_endian(cookie, 28, 4));
  }
  constexpr std::uint64_t kMpeg4Audio = 0x40;
  std::string_view rest = slice(slice(details, details.find("esds")), 8);
  if (format != "mp4a" || enter_descriptor(rest) != 3 || big_endian(rest, 2, 1) >= 0x20) {
    return std::nullopt;
  }
  rest = slice(rest, 3);
  if (enter_descriptor(rest) != 4 || big_endian(rest, 0, 1) != kMpeg4Audio) {
    return std::nullopt;
  }
  rest = slice(rest, 13);
  return enter_descriptor(rest) == 5 ? Codec::aac(rest) : std::nullopt;
}

struct Mp4Track {
  std::uint64_t id = 0;
  bool is_audio = false;
  std::optional<Codec> codec;
  std::uint64_t packets = 0;
  std::uint64_t plays = 0;  // An edit list can play the same packets many times.
};

// Gives the number of edits that are not pauses.
std::uint64_t count_plays(std::string_view list) {
  const std::size_t width = big_endian(list, 0, 1) == 1 ? 8 : 4;
  std::uint64_t plays = 0;
  for (std::size_t at = 8; at < list.size(); at += 2 * width + 4) {
    plays += big_endian(list, at + width, 1) == 0xFF ? 0 : 1;
  }
  return plays;
}

void read_track_box(std::string_view type, std::string_view content, Mp4Track& track) {
  if (type == "tkhd") {
    track.id = big_endian(content, big_endian(content, 0, 1) == 1 ? 20 : 12, 4);
  } else if (type == "hdlr") {
    track.is_audio = track.is_audio || slice(content, 8, 4) == "soun";
  } else if (type == "stsd") {
    const bool has_one_entry = big_endian(content, 4, 4) == 1;
    track.codec = has_one_entry ? codec_of_sample_entry(slice(content, 8)) : std::nullopt;
  } else if (type == "stsz" || type == "stz2") {
    track.packets += big_endian(content, 8, 4);
  } else if (type == "elst") {
    track.plays += count_plays(content);
  }
}

bool holds_boxes(std::string_view type) {
  constexpr std::string_view kHolders[] = {"moov", "trak", "edts", "mdia",
                                           "minf", "stbl", "moof", "traf"};
  return std::ranges::find(kHolders, type) != std::end(kHolders);
}

}  // namespace

Measured measure_ogg(std::string_view file) {
  constexpr std::size_t kPageHeadBytes = 27;
  constexpr std::uint64_t kFullSegment = 255;
  if (slice(file, kPageHeadBytes + 1, 5) ==
      "\x7F"
      "FLAC") {
    return measure_flac_frames(file);
  }
  AudioLength length;
  std::map<std::uint64_t, OggStream> streams;
  for (std::size_t at = 0; (at = file.find("OggS", at)) != std::string_view::npos;) {
    const std::uint64_t flags = big_endian(file, at + 5, 1);
    OggStream& stream = streams[little_endian(file, at + 14, 4)];
    const std::string_view sizes = slice(file, at + kPageHeadBytes, big_endian(file, at + 26, 1));
    at += kPageHeadBytes + sizes.size();
    if ((flags & 2) != 0) {
      stream = open_ogg_stream(slice(file, at));
    }
    if (!stream.codec || streams.size() > kMaxTracks) {
      return std::nullopt;
    }
    bool begins_packet = (flags & 1) == 0;
    for (const char byte : sizes) {
      const auto size = static_cast<unsigned char>(byte);
      if (begins_packet && stream.headers_left > 0) {
        --stream.headers_left;
      } else if (begins_packet) {
        length += stream.codec->packet(slice(file, at, size));
      }
      begins_packet = size != kFullSegment;
      at += size;
    }
  }
  return length;
}

Measured measure_webm(std::string_view file) {
  enum : std::uint64_t {
    kSegment = 0x18538067,
    kTracks = 0x1654AE6B,
    kTrackEntry = 0xAE,
    kTrackNumber = 0xD7,
    kCodecId = 0x86,
    kCodecPrivate = 0x63A2,
    kContentEncodings = 0x6D80,
    kCluster = 0x1F43B675,
    kBlockGroup = 0xA0,
    kBlock = 0xA1,
    kSimpleBlock = 0xA3,
  };
  AudioLength length;
  std::vector<WebmTrack> tracks;
  // A browser's recorder leaves the sizes of the outer elements open, so they are not relied on.
  while (!file.empty()) {
    const std::uint64_t id = take_ebml_number(file, true);
    const std::uint64_t size = take_ebml_number(file);
    if (id == kTrackEntry) {
      tracks.emplace_back();
    }
    if (id == kContentEncodings || tracks.size() > kMaxTracks) {
      return std::nullopt;
    }
    if (id == kSegment || id == kTracks || id == kTrackEntry || id == kCluster ||
        id == kBlockGroup) {
      continue;
    }
    const std::string_view content = slice(file, 0, size);
    // A decoder would find its way again at a cluster that a damaged size has swallowed.
    constexpr std::size_t kLargestUsualElement = 64 * 1024;
    if (size > file.size() && content.size() > kLargestUsualElement) {
      return std::nullopt;
    }
    file.remove_prefix(content.size());
    if (id == kBlock || id == kSimpleBlock) {
      if (!add_webm_block(content, tracks, length)) {
        return std::nullopt;
      }
    } else if (id == kTrackNumber && !tracks.empty()) {
      tracks.back().number = big_endian(content, 0, std::min<std::size_t>(content.size(), 8));
    } else if (id == kCodecId && !tracks.empty()) {
      tracks.back().name = content;
    } else if (id == kCodecPrivate && !tracks.empty()) {
      tracks.back().setup = content;
    }
  }
  return length;
}

Measured measure_mp4(std::string_view file) {
  std::vector<Mp4Track> tracks;
  std::uint64_t fragment_track = 0;
  while (file.size() >= 8 && tracks.size() <= kMaxTracks) {
    const std::string_view type = file.substr(4, 4);
    const std::uint64_t stated = big_endian(file, 0, 4);
    const std::size_t head = stated == 1 ? 16 : 8;
    const std::uint64_t size = stated == 1 ? big_endian(file, 8, 8) : stated;
    const std::string_view content = slice(file, head, size < head ? file.size() : size - head);
    file = slice(file, head + (holds_boxes(type) ? 0 : content.size()));
    if (type == "trak") {
      tracks.emplace_back();
    } else if (type == "tfhd") {
      fragment_track = big_endian(content, 4, 4);
    } else if (type == "trun") {
      for (Mp4Track& track : tracks) {
        track.packets += track.id == fragment_track ? big_endian(content, 4, 4) : 0;
      }
    } else if (!tracks.empty()) {
      read_track_box(type, content, tracks.back());
    }
  }
  AudioLength length;
  for (const Mp4Track& track : tracks) {
    if (tracks.size() > kMaxTracks || (track.is_audio && !track.codec)) {
      return std::nullopt;
    }
    if (track.codec) {
      AudioLength played = track.codec->packets(track.packets);
      played.most *= static_cast<double>(std::max<std::uint64_t>(track.plays, 1));
      length += played;
    }
  }
  return length;
}

}  // namespace sandgate::pipeline::audio

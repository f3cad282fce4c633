// How long a recording plays. The frames are counted, because the length that a file states can be
// missing or false, and a provider bills what it decodes.
#pragma once

#include <optional>
#include <string_view>

namespace sandgate::pipeline {

// In seconds. The two differ only where a packet does not show its length by itself.
struct AudioLength {
  AudioLength& operator+=(const AudioLength& other) {
    likely += other.likely;
    most += other.most;
    return *this;
  }

  double likely = 0;
  double most = 0;
};

// Knows WAV with plain samples, MP3, AAC and FLAC, and the usual codecs in Ogg, WebM and MP4. Gives
// nothing for other files, and for one without any audio. Takes time in proportion to the size.
std::optional<AudioLength> measure_audio(std::string_view file);

}  // namespace sandgate::pipeline

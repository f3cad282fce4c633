#include "gateway/pipeline/png_shrinker.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <utility>
#include <vector>

namespace sandgate::pipeline {
namespace {

using PixelRow = std::vector<unsigned char>;

constexpr std::size_t kLargestSide = 8000;
constexpr std::size_t kSignatureBytes = 8;
constexpr std::size_t kChunkFrameBytes = 12;  // The length, the type and the checksum.
constexpr std::size_t kHeaderBytes = 13;
constexpr char kBitsPerChannel = 8;
// By the colour type. A palette's has none.
constexpr std::array<std::size_t, 7> kChannelCounts = {1, 0, 3, 0, 2, 0, 4};

enum class RowFilter : std::uint8_t { kNone, kLeft, kAbove, kAverage, kPaeth };

std::size_t read_word(std::string_view bytes) {
  std::size_t number = 0;
  for (const char byte : bytes.substr(0, 4)) {
    number = number << 8U | static_cast<unsigned char>(byte);
  }
  return number;
}

std::string word_of(std::size_t number) {
  std::string bytes(4, '\0');
  for (std::size_t place = bytes.size(); place-- > 0; number >>= 8U) {
    bytes[place] = static_cast<char>(number);
  }
  return bytes;
}

// The contents of all chunks of one type, joined.
std::string chunks_named(std::string_view type, std::string_view png) {
  std::string joined;
  png.remove_prefix(std::min(png.size(), kSignatureBytes));
  while (png.size() >= kChunkFrameBytes && read_word(png) <= png.size() - kChunkFrameBytes) {
    if (png.substr(4, 4) == type) {
      joined += png.substr(8, read_word(png));
    }
    png.remove_prefix(read_word(png) + kChunkFrameBytes);
  }
  return joined;
}

std::string chunk_of(std::string_view type, std::string_view content) {
  const std::string checked = std::string(type).append(content);
  return word_of(content.size()) + checked +
         word_of(crc32_z(0, reinterpret_cast<const Bytef*>(checked.data()), checked.size()));
}

int predict(RowFilter filter, int left, int above, int corner) {
  switch (filter) {
    case RowFilter::kNone:
      return 0;
    case RowFilter::kLeft:
      return left;
    case RowFilter::kAbove:
      return above;
    case RowFilter::kAverage:
      return (left + above) / 2;
    case RowFilter::kPaeth:
      break;
  }
  const int to_left = std::abs(above - corner);
  const int to_above = std::abs(left - corner);
  const int to_corner = std::abs(left + above - 2 * corner);
  if (to_left <= to_above && to_left <= to_corner) {
    return left;
  }
  return to_above <= to_corner ? above : corner;
}

class PixelRows {
 public:
  // Each row is kept with one black pixel before it, which the filters take as the left edge.
  PixelRows(std::string packed, std::size_t width, std::size_t channels)
      : packed_(std::move(packed)),
        channels_(channels),
        row_((width + 1) * channels),
        above_(row_.size()) {
    stream_.next_in = reinterpret_cast<const Bytef*>(packed_.data());
    stream_.avail_in = static_cast<uInt>(packed_.size());
    inflateInit(&stream_);  // If it fails, so does next().
  }
  PixelRows(const PixelRows&) = delete;
  PixelRows& operator=(const PixelRows&) = delete;
  ~PixelRows() { inflateEnd(&stream_); }

  // The first pixel of the next row, or null if the data is broken.
  const unsigned char* next() {
    std::swap(row_, above_);
    unsigned char* const row = row_.data();
    const unsigned char* const above = above_.data();
    const std::size_t size = row_.size();
    stream_.next_out = row + channels_ - 1;
    stream_.avail_out = static_cast<uInt>(size - channels_ + 1);
    inflate(&stream_, Z_SYNC_FLUSH);
    const auto filter = static_cast<RowFilter>(std::exchange(row[channels_ - 1], 0));
    if (stream_.avail_out > 0 || filter > RowFilter::kPaeth) {
      return nullptr;
    }
    for (std::size_t at = channels_; at < size; ++at) {
      row[at] = static_cast<unsigned char>(
          row[at] + predict(filter, row[at - channels_], above[at], above[at - channels_]));
    }
    return row + channels_;
  }

 private:
  std::string packed_;
  std::size_t channels_;
  PixelRow row_;
  PixelRow above_;
  z_stream stream_{};
};

struct PngShape {
  std::size_t width = 0;
  std::size_t height = 0;
  std::size_t channels = 0;
};

// Each new pixel is the mean of a square of old ones. What is left over at the edges is cut off.
std::optional<PixelRow> averaged(PixelRows& rows, PngShape shrunk, std::size_t factor) {
  PixelRow pixels;
  std::vector<std::size_t> sums(shrunk.width * shrunk.channels);
  for (std::size_t line = 1; line <= shrunk.height * factor; ++line) {
    const unsigned char* old = rows.next();
    if (old == nullptr) {
      return std::nullopt;
    }
    for (std::size_t column = 0; column < shrunk.width * factor; ++column) {
      std::size_t* const sum = &sums[column / factor * shrunk.channels];
      for (std::size_t channel = 0; channel < shrunk.channels; ++channel) {
        sum[channel] += *old++;
      }
    }
    if (line % factor == 0) {
      pixels.push_back(static_cast<unsigned char>(RowFilter::kNone));
      for (std::size_t& sum : sums) {
        pixels.push_back(static_cast<unsigned char>(std::exchange(sum, 0) / (factor * factor)));
      }
    }
  }
  return pixels;
}

}  // namespace

std::optional<std::string> shrink_png(std::string_view png, std::uint32_t factor) {
  const std::string header = chunks_named("IHDR", png);
  if (header.size() != kHeaderBytes || factor == 0) {
    return std::nullopt;
  }
  const std::size_t width = read_word(header);
  const std::size_t height = read_word(std::string_view(header).substr(4));
  const std::string form = header.substr(8);  // The depth, the colour type and three methods.
  const auto colour_type = static_cast<unsigned char>(form[1]);
  const PngShape shrunk{
      .width = width / factor,
      .height = height / factor,
      .channels = colour_type < kChannelCounts.size() ? kChannelCounts.at(colour_type) : 0};
  const bool is_plain = form.front() == kBitsPerChannel && form.back() == 0 && shrunk.channels > 0;
  if (!is_plain || std::max(width, height) > kLargestSide || std::min(width, height) < factor) {
    return std::nullopt;
  }
  PixelRows rows(chunks_named("IDAT", png), width, shrunk.channels);
  const std::optional<PixelRow> pixels = averaged(rows, shrunk, factor);
  if (!pixels) {
    return std::nullopt;
  }
  uLongf size = compressBound(pixels->size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, pixels->data(), pixels->size()) !=
      Z_OK) {
    return std::nullopt;
  }
  packed.resize(size);
  return std::string(png.substr(0, kSignatureBytes)) +
         chunk_of("IHDR", word_of(shrunk.width) + word_of(shrunk.height) + form) +
         chunk_of("IDAT", packed) + chunk_of("IEND", "");
}

}  // namespace sandgate::pipeline

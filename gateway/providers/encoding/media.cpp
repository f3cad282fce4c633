#include "gateway/providers/encoding/media.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "common/config.h"
#include "common/crypto.h"
#include "common/text.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {
namespace {

constexpr std::string_view kCommonImageTypes[] = {"image/jpeg", "image/png", "image/gif",
                                                  "image/webp"};
constexpr std::size_t kMostImagesInLongContext = 600;
constexpr std::int64_t kShortContextTokens = 200'000;
constexpr std::size_t kLargestClaudeImage = 10 * kMiB;  // In base64, as are all sizes here.
constexpr std::size_t kLargestClaudeImageAtCloud = 5 * kMiB;
constexpr std::size_t kLargestClaudeRequest = 32 * kMiB;

// Decodes only the bytes that are asked for. Fewer come back at the end, or none.
std::string bytes_at(std::string_view base64, std::size_t offset, std::size_t count) {
  const std::size_t start = std::min(offset / 3 * 4, base64.size());
  const std::string bytes =
      from_base64(base64.substr(start, (count / 3 + 2) * 4)).value_or(std::string());
  return bytes.substr(std::min(offset % 3, bytes.size()), count);
}

std::uint32_t number_at(std::string_view base64, std::size_t offset, std::size_t count) {
  std::uint32_t number = 0;
  for (const char byte : bytes_at(base64, offset, count)) {
    number = number << 8U | static_cast<unsigned char>(byte);
  }
  return number;
}

std::string_view sniffed_type(std::string_view base64) {
  constexpr std::size_t kHeadBytes = 12;
  constexpr std::pair<std::string_view, std::string_view> kStarts[] = {
      {"\x89PNG", "image/png"}, {"\xFF\xD8\xFF", "image/jpeg"}, {"GIF8", "image/gif"}};
  const std::string head = bytes_at(base64, 0, kHeadBytes);
  for (const auto& [start, type] : kStarts) {
    if (head.starts_with(start)) {
      return type;
    }
  }
  return head.starts_with("RIFF") && head.ends_with("WEBP") ? "image/webp" : "";
}

// The size is in the first frame header, after any number of other segments.
std::uint32_t longest_jpeg_side(std::string_view base64) {
  constexpr int kMostSegments = 100;
  constexpr std::uint32_t kBaselineFrame = 0xFFC0;
  constexpr std::uint32_t kProgressiveFrame = 0xFFC2;
  constexpr std::size_t kHeightOffset = 5;
  std::size_t offset = 2;
  for (int segment = 0; segment < kMostSegments; ++segment) {
    if (const std::uint32_t marker = number_at(base64, offset, 2);
        marker >= kBaselineFrame && marker <= kProgressiveFrame) {
      return std::max(number_at(base64, offset + kHeightOffset, 2),
                      number_at(base64, offset + kHeightOffset + 2, 2));
    }
    offset += 2 + number_at(base64, offset + 2, 2);
  }
  return 0;
}

bool is_image(const chat::Media* media) { return media->kind == chat::Media::Kind::kImage; }

std::uint32_t longest_side_in(std::string_view base64) {
  constexpr std::size_t kPngWidthOffset = 16;
  const std::string_view type = sniffed_type(base64);
  if (type == "image/png") {
    return std::max(number_at(base64, kPngWidthOffset, 4),
                    number_at(base64, kPngWidthOffset + 4, 4));
  }
  return type == "image/jpeg" ? longest_jpeg_side(base64) : 0;
}

bool takes_few_types(const router::Model& model) {
  return model.family == "claude" || model.family == "gpt";
}

Status check_claudes_limits(std::span<const MediaView> all, const router::Model& model) {
  const auto images = static_cast<std::size_t>(std::ranges::count_if(all, &MediaView::is_image));
  const std::size_t most =
      model.context_tokens > kShortContextTokens ? kMostImagesInLongContext : kMostImages;
  if (images > most) {
    return unsupported(model, fmt::format("more than {} images", most), "messages");
  }
  const std::uint32_t longest = images > kFewImages ? kLongestSideAmongMany : kLongestImageSide;
  const std::size_t largest =
      model.maker.empty() ? kLargestClaudeImage : kLargestClaudeImageAtCloud;
  std::size_t bytes = 0;
  for (const MediaView& media : all) {
    bytes += media.base64.size();
    if (media.is_image && media.base64.size() > largest) {
      return unsupported(model, fmt::format("an image above {} MB in base64", largest / kMiB),
                         "messages");
    }
    if (longest_side_in(media.base64) > longest) {
      return unsupported(
          model, fmt::format("a side above {} pixels in a request of {} images", longest, images),
          "messages");
    }
  }
  if (bytes > kLargestClaudeRequest) {
    return unsupported(model, "attachments above 32 MB in base64", "messages");
  }
  return {};
}

}  // namespace

std::vector<const chat::Media*> media_of(const std::vector<chat::Message>& messages) {
  std::vector<const chat::Media*> all;
  const auto add = [&all](const std::vector<chat::Media>& list) {
    for (const chat::Media& media : list) {
      all.push_back(&media);
    }
  };
  for (const chat::Message& message : messages) {
    for (const chat::Part& part : message.parts) {
      if (const auto* media = part.as<chat::Media>()) {
        all.push_back(media);
      } else if (const auto* result = part.as<chat::ToolResult>()) {
        add(result->media);
      } else if (const auto* hosted = part.as<chat::HostedResult>()) {
        add(hosted->media);
      }
    }
  }
  return all;
}

bool has_media(const chat::Request& request, bool (*test)(const chat::Media&)) {
  return std::ranges::any_of(media_of(request.messages),
                             [test](const chat::Media* media) { return test(*media); });
}

std::uint32_t longest_side(const chat::Media& media) { return longest_side_in(media.base64); }

bool takes_as_written(std::span<const MediaView> images, const router::Model& model) {
  const auto is_taken = [&model](const MediaView& image) {
    const std::string_view found = sniffed_type(image.base64);
    return image.base64.empty() || ((found.empty() || found == image.stated_type) &&
                                    (!takes_few_types(model) ||
                                     std::ranges::count(kCommonImageTypes, image.stated_type) > 0));
  };
  return std::ranges::all_of(images, is_taken) &&
         (model.family != "claude" || check_claudes_limits(images, model));
}

Status check_media(const chat::Request& request, const router::Model& model) {
  std::vector<MediaView> all;
  for (const chat::Media* media : media_of(request.messages)) {
    all.push_back({.is_image = is_image(media), .base64 = media->base64});
    // Audio has prices of its own, which only a model that takes it has in the catalogue.
    if (media->kind == chat::Media::Kind::kAudio && !model.capabilities.audio) {
      return unsupported(model, "audio input", "messages");
    }
    if (takes_few_types(model) && is_image(media) &&
        std::ranges::count(kCommonImageTypes, mime_of(*media)) == 0) {
      return unsupported(model, "input of the type " + mime_of(*media), "messages");
    }
  }
  return model.family == "claude" ? check_claudes_limits(all, model) : Status();
}

std::string mime_of(const chat::Media& media) {
  // Claude refuses an image under a wrong type, which the others take.
  if (const std::string_view type = is_image(&media) ? sniffed_type(media.base64) : "";
      !type.empty()) {
    return std::string(type);
  }
  if (!media.mime.empty()) {
    const std::string mime = to_lower(media.mime);
    return mime == "image/jpg" ? "image/jpeg" : mime;
  }
  if (media.kind == chat::Media::Kind::kDocument) {
    return "application/pdf";
  }
  const std::string path = to_lower(media.url.substr(0, media.url.find_first_of("?#")));
  for (const std::string_view type : {"png", "gif", "webp", "heic"}) {
    if (path.ends_with(fmt::format(".{}", type))) {
      return fmt::format("image/{}", type);
    }
  }
  return "image/jpeg";
}

std::string url_of(const chat::Media& media) {
  return media.base64.empty() ? media.url
                              : fmt::format("data:{};base64,{}", mime_of(media), media.base64);
}

std::string filename_of(const chat::Media& media) {
  return media.filename.empty() ? "document.pdf" : media.filename;
}

}  // namespace sandgate::providers

// The images and documents of a request, and what the makers of models take of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

// Claude's limits, which are the narrowest.
constexpr std::size_t kMostImages = 100;
constexpr std::uint32_t kLongestImageSide = 8000;
constexpr std::size_t kFewImages = 20;  // With more than these, no side may be longer than:
constexpr std::uint32_t kLongestSideAmongMany = 2000;

struct MediaView {
  bool is_image = true;
  std::string_view stated_type{};
  std::string_view base64{};  // Empty for what is linked.
};

// All of it: in the messages, and in the results of any kind of tool.
std::vector<const chat::Media*> media_of(const std::vector<chat::Message>& messages);
bool has_media(const chat::Request& request, bool (*test)(const chat::Media&));

// In pixels, from the header of an inline PNG or JPEG. 0 for anything else.
std::uint32_t longest_side(const chat::Media& media);

// Refuses what the model's maker is known to refuse, so that another model can be tried.
Status check_media(const chat::Request& request, const router::Model& model);

// Whether the model takes these images under the types that their sender stated.
bool takes_as_written(std::span<const MediaView> images, const router::Model& model);

// What an image's bytes show it to be, else the stated type, else a guess from the URL or the kind.
std::string mime_of(const chat::Media& media);
// The media's URL, or its bytes as a data URL.
std::string url_of(const chat::Media& media);
std::string filename_of(const chat::Media& media);

}  // namespace sandgate::providers

#pragma once

#include <string_view>

namespace sandgate::execution {

// By the file's extension. It names no charset, since files are stored byte for byte.
std::string_view mime_of(std::string_view path);
// By a file's first 12 bytes, for the pictures and documents that models read. Otherwise empty.
std::string_view mime_by_signature(std::string_view bytes);
// Pictures that hold no script: PNG, JPEG, GIF and WebP.
bool is_plain_image(std::string_view mime);
// The type to download a file as: never one that a browser would run or take styles from.
std::string_view inert_mime_of(std::string_view path);

}  // namespace sandgate::execution

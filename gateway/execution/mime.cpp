#include "gateway/execution/mime.h"

#include <array>
#include <string>

#include "common/text.h"

namespace sandgate::execution {
namespace {

constexpr std::string_view kUnknown = "application/octet-stream";

struct FileType {
  std::string_view extensions;
  std::string_view mime;
  bool is_active = false;
};

constexpr auto kFileTypes = std::to_array<FileType>({
    {"png", "image/png"},
    {"jpg jpeg", "image/jpeg"},
    {"gif", "image/gif"},
    {"webp", "image/webp"},
    {"bmp", "image/bmp"},
    {"tif tiff", "image/tiff"},
    {"pdf", "application/pdf"},
    {"csv", "text/csv"},
    {"tsv", "text/tab-separated-values"},
    {"md", "text/markdown"},
    {"txt log ini toml sql sh c h cpp hpp ts tex", "text/plain"},
    {"py", "text/x-python"},
    {"json ipynb", "application/json"},
    {"jsonl ndjson", "application/x-ndjson"},
    {"yaml yml", "application/yaml"},
    {"xls", "application/vnd.ms-excel"},
    {"xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
    {"docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"},
    {"pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"},
    {"parquet", "application/vnd.apache.parquet"},
    {"sqlite sqlite3", "application/vnd.sqlite3"},
    {"zip", "application/zip"},
    {"tar", "application/x-tar"},
    {"gz tgz", "application/gzip"},
    {"mp3", "audio/mpeg"},
    {"wav", "audio/wav"},
    {"mp4", "video/mp4"},
    {"webm", "video/webm"},
    {"html htm", "text/html", true},
    {"xhtml", "application/xhtml+xml", true},
    {"svg", "image/svg+xml", true},
    {"xml", "application/xml", true},
    {"js mjs cjs", "text/javascript", true},
    {"css", "text/css", true},
    {"wasm", "application/wasm", true},
});

FileType type_of(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  if (dot != std::string_view::npos) {
    const std::string extension = to_lower(path.substr(dot + 1));
    for (const FileType& type : kFileTypes) {
      if (!type.extensions.contains(extension)) {
        continue;
      }
      for (const std::string_view known : split(type.extensions, ' ')) {
        if (known == extension) {
          return type;
        }
      }
    }
  }
  return {.mime = kUnknown};
}

}  // namespace

std::string_view mime_of(std::string_view path) { return type_of(path).mime; }

std::string_view mime_by_signature(std::string_view bytes) {
  constexpr std::size_t kRiffTypeOffset = 8;
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) {
    return "image/png";
  }
  if (bytes.starts_with("\xFF\xD8\xFF")) {
    return "image/jpeg";
  }
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) {
    return "image/gif";
  }
  if (bytes.starts_with("RIFF") && bytes.find("WEBP") == kRiffTypeOffset) {
    return "image/webp";
  }
  return bytes.starts_with("%PDF-") ? "application/pdf" : "";
}

bool is_plain_image(std::string_view mime) {
  return mime == "image/png" || mime == "image/jpeg" || mime == "image/gif" || mime == "image/webp";
}

std::string_view inert_mime_of(std::string_view path) {
  const FileType type = type_of(path);
  return type.is_active ? kUnknown : type.mime;
}

}  // namespace sandgate::execution

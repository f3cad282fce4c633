// The parts of messages that the dialects share: text, media and cache marks.
#include "common/crypto.h"
#include "common/text.h"
#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/sandbox_tools.h"

namespace sandgate::api {
namespace {

constexpr std::string_view kDataScheme = "data:";
constexpr std::string_view kBase64Marker = ";base64";
constexpr std::size_t kMaxDataUrlHead = 256;

bool is_base64(std::string_view text) {
  const std::size_t last = text.find_last_not_of('=');
  if (last == std::string_view::npos || text.size() - last > 3) {
    return false;
  }
  for (const char c : text.substr(0, last + 1)) {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (!is_letter && (c < '0' || c > '9') && c != '+' && c != '/') {
      return false;
    }
  }
  return true;
}

bool is_text_type(std::string_view mime) {
  return mime.starts_with("text/") || mime == "application/json";
}

// Nothing unless it is UTF-8.
std::optional<std::string> decode_text(std::string base64) {
  while (base64.size() % 4 != 0) {
    base64 += '=';
  }
  const std::optional<std::string> text = from_base64(base64);
  return text && is_valid_utf8(*text) ? text : std::nullopt;
}

Result<chat::Media> make_inline_media(std::string_view field, chat::Media::Kind kind,
                                      std::string mime, std::string base64) {
  // Some encoders break lines, which providers refuse.
  if (!is_base64(base64)) {
    std::erase_if(base64, [](char c) { return c == '\n' || c == '\r'; });
    if (!is_base64(base64)) {
      return invalid_field(field, "does not hold valid base64 data");
    }
  }
  if (kind == chat::Media::Kind::kImage && !mime.starts_with("image/")) {
    return invalid_field(field, "must have an image's media type, such as image/png");
  }
  if (is_text_type(mime) && !decode_text(base64)) {
    return invalid_field(field, "holds a text file that is not UTF-8");
  }
  // Audio and video have prices of their own, which a document's hold and charge would miss.
  if (kind == chat::Media::Kind::kDocument && mime != "application/pdf" && !is_text_type(mime)) {
    return invalid_field(field, "must have the media type application/pdf, or that of a text");
  }
  if (mime == "image/jpg") {
    mime = "image/jpeg";
  }
  return chat::Media{.kind = kind, .mime = std::move(mime), .base64 = std::move(base64)};
}

Result<chat::Media> parse_data_url(std::string_view field, std::string_view url,
                                   chat::Media::Kind kind) {
  const std::size_t comma = url.substr(0, kMaxDataUrlHead).find(',');
  const std::string_view head = url.substr(0, comma).substr(kDataScheme.size());
  if (comma == std::string_view::npos || !head.ends_with(kBase64Marker) || head.starts_with(';')) {
    return invalid_field(field, "must have the form data:MEDIA_TYPE;base64,DATA");
  }
  return make_inline_media(field, kind, to_lower(head.substr(0, head.find(';'))),
                           std::string(url.substr(comma + 1)));
}

// Every model can read text, and its size bounds its tokens, which a PDF's does not.
chat::Text text_of_file(const chat::Media& file) {
  const std::string text = decode_text(file.base64).value_or("");
  if (file.document != chat::DocumentInfo{}) {
    return {.text = text, .document = file.document};
  }
  return {file.filename.empty() ? text : file.filename + "\n\n" + text};
}

}  // namespace

chat::Role role_named(std::string_view name) {
  if (name == "user") {
    return chat::Role::kUser;
  }
  return name == "assistant" ? chat::Role::kAssistant : chat::Role::kSystem;
}

Result<std::vector<chat::Part>> read_content(const JsonFields& object, std::string_view key,
                                             chat::Role role, PartReader read_part) {
  std::vector<chat::Part> parts;
  if (object.json()[key].is_string()) {
    parts.push_back({.content = chat::Text{object.take(key).as_string()}});
    return parts;
  }
  TRY(const std::vector<JsonFields> entries, as_parts(object, key));
  for (const JsonFields& entry : entries) {
    TRY(parts.emplace_back(), read_part(entry, role));
  }
  return parts;
}

Result<chat::Part> read_text_part(const JsonFields& part) {
  TRY(std::string text, part.required_text("text"));
  TRY(const chat::CacheMark cache, read_cache_mark(part));
  return chat::Part{.content = chat::Text{std::move(text)}, .cache = cache};
}

Result<chat::Part> read_refusal_part(const JsonFields& part) {
  TRY(std::string refusal, part.required_text("refusal"));
  return chat::Part{.content = chat::Refusal{std::move(refusal)}};
}

Result<chat::Part> media_part(const JsonFields& part, Result<chat::Media> media) {
  chat::Part joined;
  TRY(chat::Media file, std::move(media));
  if (is_text_type(file.mime)) {
    joined.content = text_of_file(file);
  } else {
    joined.content = std::move(file);
  }
  TRY(joined.cache, read_cache_mark(part));
  return joined;
}

Result<std::string> read_image_detail(const JsonFields& image) {
  return read_enum(image, "detail", {"auto", "low", "high", "original"});
}

Result<chat::CacheMark> read_cache_mark(const JsonFields& object) {
  if (object.json().has("prompt_cache_breakpoint")) {
    TRY(const JsonFields breakpoint, object.object("prompt_cache_breakpoint"));
    breakpoint.skip({"mode"});
    TRY_OK(read_enum(breakpoint, "ttl", {"30m"}));
    return chat::CacheMark::kShort;
  }
  if (!object.json().has("cache_control")) {
    return chat::CacheMark::kNone;
  }
  TRY(const JsonFields control, object.object("cache_control"));
  TRY_OK(read_required_enum(control, "type", {"ephemeral"}));
  TRY(const std::string lifetime, read_enum(control, "ttl", {"5m", "1h"}));
  return lifetime == "1h" ? chat::CacheMark::kOneHour : chat::CacheMark::kShort;
}

Result<chat::Media> read_media_url(const JsonFields& object, std::string_view key,
                                   chat::Media::Kind kind) {
  const std::string& url = object.take(key).as_string();
  if (url.starts_with(kDataScheme)) {
    return parse_data_url(object.path_of(key), url, kind);
  }
  if (!url.starts_with("https://") && !url.starts_with("http://")) {
    return invalid_field(object.path_of(key), "must be an http(s) URL or a data URL");
  }
  return chat::Media{.kind = kind, .url = url};
}

Result<chat::Media> read_media_base64(const JsonFields& object, std::string_view key,
                                      chat::Media::Kind kind, std::string mime) {
  TRY(std::string base64, read_name(object, key));
  return make_inline_media(object.path_of(key), kind, std::move(mime), std::move(base64));
}

Result<chat::Media> read_openai_file(const JsonFields& file) {
  constexpr auto kKind = chat::Media::Kind::kDocument;
  chat::Media media;
  if (file.json().has("file_id")) {
    TRY(media, read_file_id(file, kKind));
  } else if (file.json().has("file_url")) {
    TRY(media, read_media_url(file, "file_url", kKind));
  } else if (file.json()["file_data"].as_string().contains(':')) {
    TRY(media, read_media_url(file, "file_data", kKind));
  } else {
    TRY(media, read_media_base64(file, "file_data", kKind, "application/pdf"));
  }
  TRY(media.filename, file.text("filename"));
  return media;
}

Status read_sealed_turn(const JsonFields& holder, ParsedChat& parsed) {
  TRY(std::string sealed, holder.text("encrypted_content"));
  if (sealed.starts_with(chat::kSealedTurnPrefix)) {
    parsed.request.sealed_turns.push_back(std::move(sealed));
  } else if (!sealed.empty()) {
    note_dropped("encrypted_content", parsed.dropped);
  }
  return {};
}

void append_to_assistant(std::vector<chat::Message>& messages, std::vector<chat::Part> parts) {
  if (messages.empty() || messages.back().role != chat::Role::kAssistant) {
    messages.push_back({.role = chat::Role::kAssistant});
  }
  for (chat::Part& part : parts) {
    messages.back().parts.push_back(std::move(part));
  }
}

}  // namespace sandgate::api

#include "gateway/api/responses/inline_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/api/dialect/sandbox_tools.h"
#include "gateway/execution/mime.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMostInlineFiles = 1000;
constexpr std::size_t kInlineIdBytes = 12;

// Sandgate's own form of the tool has no `container`.
bool has_container(const Json& tool) {
  return is_hosted_shell(tool) ||
         (tool["type"].as_string() == "code_interpreter" && tool.has("container"));
}

// Empty if the part is of another kind, or names its file by a URL or an id.
std::string_view encoded_content(const Json& part) {
  if (part["type"].as_string() == "input_file") {
    return part["file_data"].as_string();
  }
  const std::string& url = part["image_url"].as_string();
  return url.starts_with("data:") ? std::string_view(url) : std::string_view();
}

// What is no base64 is left for the parser to refuse.
std::optional<chat::InlineFile> decode_inline_file(const Json& part) {
  const std::string_view encoded = encoded_content(part);
  std::string base64(encoded.substr(encoded.find(',') + 1));
  std::erase_if(base64, [](char c) { return c == '\n' || c == '\r'; });
  base64.append((4 - base64.size() % 4) % 4, '=');
  std::optional<std::string> bytes = from_base64(base64);
  if (!bytes || bytes->empty()) {
    return std::nullopt;
  }
  std::string name = part["filename"].as_string();
  if (name.empty()) {
    const std::string_view mime = execution::mime_by_signature(*bytes);
    name = mime.empty() ? "input" : fmt::format("input.{}", mime.substr(mime.find('/') + 1));
  }
  std::string id = "inline-" + to_hex(blake2b(blake2b(*bytes) + name).substr(0, kInlineIdBytes));
  return chat::InlineFile{std::move(id), std::move(name), std::move(*bytes)};
}

bool can_model_read(const Json& part, const chat::InlineFile& file) {
  if (part["type"].as_string() != "input_file" ||
      execution::mime_by_signature(file.bytes) == "application/pdf") {
    return true;
  }
  const std::string_view encoded = encoded_content(part);
  return (encoded.starts_with("data:text/") || encoded.starts_with("data:application/json")) &&
         std::ssize(file.bytes) <= chat::kLongestTextBesideCode && is_valid_utf8(file.bytes);
}

Status take_inline_file(Json& part, bool may_store, http::MemoryShare& memory,
                        std::vector<chat::InlineFile>& files) {
  TRY_OK(memory.grow(std::ssize(encoded_content(part))));
  std::optional<chat::InlineFile> file = decode_inline_file(part);
  if (!file) {
    return {};
  }
  if (!can_model_read(part, *file)) {
    part = Json::object({{"type", "input_text"},
                         {"text", fmt::format("[The file {} is in the sandbox.]", file->id)}});
  } else if (!may_store) {
    return {};
  }
  if (files.size() == kMostInlineFiles) {
    return invalid_field("input", fmt::format("may hold at most {} files", kMostInlineFiles));
  }
  files.push_back(std::move(*file));
  return {};
}

}  // namespace

Result<std::vector<chat::InlineFile>> take_inline_files(Json& body, http::MemoryShare& memory) {
  std::vector<chat::InlineFile> files;
  if (!body["input"].is_array() || !std::ranges::any_of(body["tools"].items(), has_container)) {
    return files;
  }
  const bool may_store = !body.has("store") || body["store"].as_bool();
  for (Json& item : body.slot("input").edit_items()) {
    if (item["role"].as_string() != "user" || !item["content"].is_array()) {
      continue;
    }
    for (Json& part : item.slot("content").edit_items()) {
      TRY_OK(take_inline_file(part, may_store, memory, files));
    }
  }
  return files;
}

}  // namespace sandgate::api

#include "gateway/pipeline/named_files.h"

#include <fmt/core.h>

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/crypto.h"
#include "common/text.h"
#include "common/waiting.h"
#include "gateway/execution/files/file_store.h"
#include "gateway/execution/mime.h"

namespace sandgate::pipeline {
namespace {

// Ids are short, so without a limit a small request could grow without bound.
constexpr std::int64_t kMostNamedBytes = 64 * kMiB;
constexpr std::int64_t kCopiesOfNamedFile = 4;  // Plain, in base64, and in the provider's request.

class FileLoader {
 public:
  using Content = std::variant<chat::Media, chat::Text>;

  FileLoader(const Context& context, const Caller& caller, const RunOptions& options,
             chat::Request& request)
      : context_(context), caller_(caller), options_(options), request_(request) {}

  Status load_into(chat::Part& part) {
    if (auto* result = std::get_if<chat::ToolResult>(&part.content)) {
      return load_into(*result);
    }
    if (const auto* media = part.as<chat::Media>(); media != nullptr && !media->file_id.empty()) {
      TRY(Content content, off_loop([&] { return load(*media); }));
      std::visit([&part](auto& loaded) { part.content = std::move(loaded); }, content);
    }
    return {};
  }

 private:
  Status load_into(chat::ToolResult& result) {
    for (chat::Media& media : std::exchange(result.media, {})) {
      if (media.file_id.empty()) {
        result.media.push_back(std::move(media));
        continue;
      }
      TRY(Content content, off_loop([&] { return load(std::move(media)); }));
      if (const auto* text = std::get_if<chat::Text>(&content)) {
        result.text += (result.text.empty() ? "" : "\n") + text->text;
      } else {
        result.media.push_back(std::get<chat::Media>(std::move(content)));
      }
    }
    return {};
  }

  Result<Content> load(chat::Media media) {
    const std::string id = std::exchange(media.file_id, {});
    TRY(const execution::StoredFile file, context_.files.get(caller_.user_id, id));
    const bool is_image = execution::is_plain_image(file.mime);
    if (media.kind == chat::Media::Kind::kImage && !is_image) {
      return unusable(file, "is no PNG, JPEG, GIF or WebP image");
    }
    if (request_.code_interpreter) {
      request_.sandbox.file_ids.push_back(id);
    }
    if (!is_image && file.mime != "application/pdf") {
      return load_text(file, std::move(media.document));
    }
    TRY(const std::string bytes, bytes_of(file));
    media.kind = is_image ? chat::Media::Kind::kImage : chat::Media::Kind::kDocument;
    media.mime = file.mime;
    media.base64 = to_base64(bytes);
    if (!is_image && media.filename.empty()) {
      media.filename = file.filename;
    }
    return media;
  }

  Result<Content> load_text(const execution::StoredFile& file, chat::DocumentInfo document) {
    if (!request_.code_interpreter || file.size <= chat::kLongestTextBesideCode) {
      TRY(std::string text, bytes_of(file));
      if (is_valid_utf8(text) && !text.contains('\0')) {
        document.title = document.title.empty() ? file.filename : document.title;
        return chat::Text{.text = std::move(text), .document = std::move(document)};
      }
    }
    if (!request_.code_interpreter) {
      return unusable(file,
                      "is no PDF, image or UTF-8 text. A model with the code tool can read it");
    }
    return chat::Text{.text = fmt::format("[The file {} ({}) is in the sandbox.]",
                                          Json(file.filename).dump(), file.id)};
  }

  Result<std::string> bytes_of(const execution::StoredFile& file) {
    named_bytes_ += file.size;
    if (named_bytes_ > kMostNamedBytes) {
      return fail(Code::kTooLarge,
                  fmt::format("The files in a request's messages may have {} MiB together. Give "
                              "larger ones to the code tool.",
                              kMostNamedBytes / kMiB),
                  "file_too_large");
    }
    if (options_.hold_memory) {
      TRY_OK(options_.hold_memory(file.size * kCopiesOfNamedFile));
    }
    TRY(execution::LoadedFile loaded, context_.files.load(caller_.user_id, file.id, file.size));
    return std::move(loaded.bytes);
  }

  static Failure unusable(const execution::StoredFile& file, std::string_view problem) {
    return invalid_field("file_id", fmt::format("names the file '{}', which {}", file.id, problem));
  }

  const Context& context_;
  const Caller& caller_;
  const RunOptions& options_;
  chat::Request& request_;
  std::int64_t named_bytes_ = 0;
};

}  // namespace

Status load_named_files(const Context& context, const Caller& caller, const RunOptions& options,
                        chat::Request& request) {
  if (!request.code_interpreter && !request.sandbox.file_ids.empty()) {
    return invalid_field("tools", "must have the code execution tool for a container_upload block");
  }
  FileLoader loader(context, caller, options, request);
  for (chat::Message& message : request.messages) {
    for (chat::Part& part : message.parts) {
      TRY_OK(loader.load_into(part));
    }
  }
  return {};
}

}  // namespace sandgate::pipeline

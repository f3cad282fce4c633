#include "gateway/api/dialect/own_files.h"

#include "gateway/api/dialect/native_chat.h"
#include "gateway/http/budget.h"
#include "gateway/providers/encoding/media.h"
#include "gateway/providers/forwarding/json_edits.h"

namespace sandgate::api {
namespace {

chat::Media::Kind kind_of_block(forwarding::JsonView block) {
  return block["type"].is_any({"image", "input_image"}) ? chat::Media::Kind::kImage
                                                        : chat::Media::Kind::kDocument;
}

void put_in_place(const chat::Media& media, forwarding::JsonView block,
                  forwarding::JsonEdits& edits) {
  using forwarding::json_string;
  const forwarding::JsonView holder = forwarding::file_holder_of(block);
  edits.remove(holder["file_id"]);
  if (block["type"].is_any({"image", "document"})) {
    edits.set(holder, "type", json_string("base64"));
    edits.set(holder, "media_type", json_string(media.mime));
    edits.set(holder, "data", json_string(media.base64));
  } else if (media.kind == chat::Media::Kind::kImage) {
    edits.set(holder, "image_url", json_string(providers::url_of(media)));
  } else {
    edits.set(holder, "file_data", json_string(providers::url_of(media)));
    if (!holder.has("filename")) {
      edits.set(holder, "filename", json_string(media.filename));
    }
  }
}

}  // namespace

Result<std::optional<forwarding::NativeRequest>> with_own_files(
    pipeline::Pipeline& pipeline, http::Exchange& exchange,
    const forwarding::NativeRequest& request) {
  if (request.needs_translation || request.file_blocks.empty()) {
    return std::nullopt;
  }
  chat::Request files;
  std::vector<chat::Part>& parts = files.messages.emplace_back().parts;
  for (const forwarding::JsonView block : request.file_blocks) {
    parts.push_back({chat::Media{.kind = kind_of_block(block),
                                 .file_id = forwarding::file_holder_of(block)["file_id"].text()}});
  }
  const auto hold = [&exchange](std::int64_t bytes) { return exchange.memory().grow(bytes); };
  TRY_OK(pipeline.load_files(exchange.caller(), {.hold_memory = hold}, files));

  forwarding::JsonEdits edits;
  for (std::size_t position = 0; position < parts.size(); ++position) {
    const forwarding::JsonView block = request.file_blocks[position];
    const auto* media = parts[position].as<chat::Media>();
    if (media == nullptr || media->kind != kind_of_block(block)) {
      return std::nullopt;
    }
    put_in_place(*media, block, edits);
  }
  return scan_native(exchange, request.dialect, edits.apply(request.root));
}

}  // namespace sandgate::api

#include "gateway/providers/anthropic/blocks.h"

#include <string>
#include <utility>
#include <vector>

#include "gateway/providers/encoding/media.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {
namespace {

Json described(Json block, const chat::DocumentInfo& document) {
  set_if_given(block, "title", document.title);
  set_if_given(block, "context", document.context);
  if (document.citations) {
    block.slot("citations").set("enabled", true);
  }
  return block;
}

}  // namespace

Json spoken_block(const chat::Part& part) {
  const std::string& text = *spoken_text(part);
  const chat::DocumentInfo* document = document_of(part);
  if (document == nullptr) {
    return text_block(text);
  }
  if (!document->source.empty()) {
    return described(Json::object({{"type", "search_result"},
                                   {"source", document->source},
                                   {"title", document->source},
                                   {"content", Json::array({text_block(text)})}}),
                     *document);
  }
  Json source = Json::object({{"type", "text"}, {"media_type", "text/plain"}, {"data", text}});
  return described(Json::object({{"type", "document"}, {"source", std::move(source)}}), *document);
}

Result<Json> media_block(const chat::Media& media, const router::Model& model) {
  const bool is_image = media.kind == chat::Media::Kind::kImage;
  const std::string mime = mime_of(media);
  if (!is_image && mime != "application/pdf") {
    return unsupported(model, "input of the type " + mime, "messages");
  }
  Json source =
      media.base64.empty()
          ? Json::object({{"type", "url"}, {"url", media.url}})
          : Json::object({{"type", "base64"}, {"media_type", mime}, {"data", media.base64}});
  Json block =
      Json::object({{"type", is_image ? "image" : "document"}, {"source", std::move(source)}});
  if (is_image) {
    return block;
  }
  return described(std::move(block), media.document);
}

Result<Json> result_block(const ToolUse& use, const router::Model& model) {
  const auto& result = *use.result->as<chat::ToolResult>();
  Json block = Json::object({{"type", "tool_result"}, {"tool_use_id", use.id}});
  if (!is_blank(result.text)) {
    block.set("content",
              result.media.empty() ? Json(result.text) : Json::array({text_block(result.text)}));
  }
  for (const chat::Media& media : result.media) {
    TRY(Json attached, media_block(media, model));
    block.slot("content").push(std::move(attached));
  }
  if (result.is_error) {
    block.set("is_error", true);
  }
  if (result.is_error && !block.has("content")) {
    block.set("content", "The call failed.");
  }
  return with_mark(std::move(block), use.result->cache);
}

Json with_mark(Json block, chat::CacheMark mark) {
  if (mark != chat::CacheMark::kNone) {
    block.set("cache_control", cache_control(mark));
  }
  return block;
}

Json thinking_block(const chat::Part& part) {
  if (part.state.data.has("redacted")) {
    return Json::object({{"type", "redacted_thinking"}, {"data", part.state.data["redacted"]}});
  }
  return Json::object({{"type", "thinking"},
                       {"thinking", part.as<chat::Reasoning>()->text},
                       {"signature", part.state.data["signature"]}});
}

void limit_cache_marks(Json& body) {
  std::vector<Json*> marked;
  const auto collect = [&](Json& holder, std::string_view list) {
    if (holder[list].is_array()) {
      for (Json& block : holder.slot(list).edit_items()) {
        if (block.has("cache_control")) {
          marked.push_back(&block);
        }
      }
    }
  };
  collect(body, "tools");
  collect(body, "system");
  for (Json& message : body.slot("messages").edit_items()) {
    collect(message, "content");
  }
  if (body.has("cache_control")) {
    marked.push_back(&body);
  }
  bool has_short_mark = false;
  for (std::size_t position = 0; position < marked.size(); ++position) {
    Json& block = *marked[position];
    if (marked.size() - position > kMaxCacheMarks) {
      block.erase("cache_control");
    } else if (has_short_mark || !block["cache_control"].has("ttl")) {
      block.slot("cache_control").erase("ttl");
      has_short_mark = true;
    }
  }
}

}  // namespace sandgate::providers

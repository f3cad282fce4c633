// A chat request as its client wrote it, with what routing, the hold and the rules of forwarding
// need to know of it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/chat/request.h"
#include "gateway/providers/forwarding/json_index.h"

namespace sandgate::forwarding {

enum class Dialect : std::uint8_t { kChatCompletions, kResponses, kMessages };

// What the prompt is made of, in the terms of pipeline::PromptSize.
struct PromptContents {
  std::int64_t text_bytes = 0;
  std::int64_t opaque_bytes = 0;
  std::int64_t items = 0;
  std::vector<JsonView> images;  // Their blocks.
  std::int64_t audio_bytes = 0;
  bool has_audio = false;
  std::vector<JsonView> pdfs;    // Base64, perhaps in a data URL. Null for one that is linked.
  std::int64_t other_files = 0;  // Video and the like, whose tokens cannot be told.
  chat::CacheMark longest_cache = chat::CacheMark::kNone;
};

// Empty for a header that the client did not send.
using HeaderReader = std::function<std::string_view(std::string_view name)>;

struct NativeRequest {
  // Fails only for what no path may take. The faults that the dialect's parser names are left to
  // it, through `needs_translation`.
  static Result<NativeRequest> scan(Dialect dialect, std::string body, const HeaderReader& header);

  // The messages, or the items of a Responses request. Those can also be one string.
  [[nodiscard]] JsonView turns() const {
    return root[dialect == Dialect::kResponses ? "input" : "messages"];
  }

  Dialect dialect = Dialect::kChatCompletions;
  std::string body;
  JsonIndex index;
  JsonView root;
  std::vector<std::string> betas;    // Anthropic's.
  std::vector<std::string> headers;  // The others that its vendor gets, as "Name: value".

  // It cannot go to any provider as it is: it is malformed, asks for Sandgate's sandbox, holds what
  // Sandgate made, names an object at the provider, or has an option that is not priced here.
  bool needs_translation = false;

  // The options that choose a model and bound its call. It has no messages and no `max_cost`, and
  // one blank tool stands for all of the client's.
  chat::Request outline;
  PromptContents prompt;
  std::vector<JsonView> client_tools;  // Wherever they are defined.
  std::vector<JsonView> web_searches;  // The definitions of these two tools.
  std::vector<JsonView> web_fetches;
  // Images and documents that name a file. No provider gets the request while there are any.
  std::vector<JsonView> file_blocks;
  bool is_regional = false;
  bool may_compact = false;  // The provider may first have the model sum up the conversation.
};

// The object in an image or a document that has, or could have, its `file_id`.
JsonView file_holder_of(JsonView block);

// Whether a Responses item stands for one that is stored, and lacks that one's content.
bool is_item_reference(JsonView item);
bool is_item_stub(JsonView item);

}  // namespace sandgate::forwarding

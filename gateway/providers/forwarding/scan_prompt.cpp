// One walk over a request's values. It goes by keys and types and not by places, so that a block
// that it has never seen is still measured, and still cannot carry the id of a provider's object.
#include <algorithm>
#include <span>
#include <vector>

#include "gateway/providers/forwarding/scan_steps.h"

namespace sandgate::forwarding {
namespace {

// All tenants share the provider's account, and so would share these.
constexpr std::string_view kProviderObjectKeys[] = {
    "file_id",         "file_ids",        "container_id",  "vector_store_id", "vector_store_ids",
    "skill_id",        "connector_id",    "tunnel_id",     "video_id",        "memory_store_id",
    "conversation_id", "continuation_id", "cached_content"};
// What these hold is the client's own data, in which any key may occur.
constexpr std::string_view kFreeFormKeys[] = {"input_schema",  "input_examples", "parameters",
                                              "output_schema", "schema",         "arguments"};
constexpr std::string_view kOpaqueKeys[] = {"signature", "encrypted_content", "encrypted_index"};
// No model reads these.
constexpr std::string_view kUnreadKeys[] = {"type", "role", "model", "metadata", "client_metadata"};
constexpr std::string_view kSandgateMark = "sandgate-";

bool is_listed(std::string_view name, std::span<const std::string_view> list) {
  return std::ranges::find(list, name) != list.end();
}

// Only the start of a long string is decoded, and only if it has escapes.
bool text_starts_with(JsonView value, std::string_view start) {
  if (!value.is_string()) {
    return false;
  }
  const std::string_view written = value.raw().substr(1, start.size());
  return written.contains('\\') ? value.text().starts_with(start) : written == start;
}

// Sandgate's items have ids of the form PREFIX_RESPONSE_NUMBER.
bool is_sandgate_item_id(std::string_view id) {
  const std::size_t last = id.rfind('_');
  return std::ranges::count(id, '_') == 2 && last + 1 < id.size() &&
         id.find_first_not_of("0123456789", last + 1) == std::string_view::npos;
}

class PromptScanner {
 public:
  explicit PromptScanner(NativeRequest& request) : request_(request), prompt_(request.prompt) {}

  bool scan() {
    walk(request_.root);
    if (request_.dialect == Dialect::kResponses) {
      for (const JsonView item : request_.turns()) {
        may_forward_ = may_forward_ && !is_sandgate_item_id(item["id"].text());
      }
    }
    // Anthropic's newer web tools run code of their own, to filter what they find.
    const chat::HostedTools& hosted = request_.outline.hosted;
    return may_forward_ && (!shows_code_ || hosted.web_search || hosted.web_fetch);
  }

 private:
  void walk(JsonView value) {
    if (value.is_object()) {
      walk_object(value);
    } else if (value.is_array()) {
      for (const JsonView item : value) {
        walk(item);
      }
    } else if (!media_bytes_.empty() && media_bytes_.back() == value.span()) {
      media_bytes_.pop_back();
    } else {
      prompt_.text_bytes += value.text_bytes();
    }
  }

  void walk_object(JsonView object) {
    ++prompt_.items;
    const std::string type = object["type"].text();
    note_block(object, type);
    if (file_holder_of(object)["file_id"].text_bytes() > 0) {
      request_.file_blocks.push_back(object);
      return;  // The rest of it is scanned once the file is in its place.
    }
    if (const JsonView bytes = note_media(object, type); bytes.is_string()) {
      media_bytes_.push_back(bytes.span());
    }
    for (const JsonView member : object) {
      walk_member(member, type);
    }
  }

  void walk_member(JsonView member, std::string_view type) {
    const std::string_view key = member.key();
    if (member.is_null() || (member.is_string() && is_listed(key, kUnreadKeys))) {
      return;
    }
    if (is_listed(key, kProviderObjectKeys)) {
      may_forward_ = false;
    } else if (is_listed(key, kOpaqueKeys) || (key == "data" && type == "redacted_thinking")) {
      prompt_.opaque_bytes += member.text_bytes();
      may_forward_ = may_forward_ && !text_starts_with(member, kSandgateMark);
    } else if (key == "cache_control") {
      prompt_.longest_cache =
          std::max(prompt_.longest_cache,
                   member["ttl"].is("1h") ? chat::CacheMark::kOneHour : chat::CacheMark::kShort);
    } else if (is_listed(key, kFreeFormKeys) || (key == "input" && type.ends_with("tool_use"))) {
      prompt_.text_bytes += member.is_string() ? member.text_bytes() : std::ssize(member.raw());
    } else if (!is_listed(key, kUnreadKeys)) {
      prompt_.items += key == "content" && member.is_string() ? 1 : 0;
      walk(member);
    }
  }

  void note_block(JsonView block, std::string_view type) {
    const bool names_recording = block["role"].is("assistant") && block.has("audio");
    if (type == "additional_tools" || type == "tool_search_output") {
      may_forward_ = scan_tools(block["tools"], request_) && may_forward_;
    } else if (type == "tool_definition") {
      may_forward_ = scan_tool(block["definition"], request_) && may_forward_;
    } else if (type == "code_interpreter_call" || type == "container_reference" ||
               type == "container_upload" || type.starts_with("mcp_") || names_recording) {
      may_forward_ = false;
    } else if (type == "server_tool_use") {
      may_forward_ = may_forward_ && !text_starts_with(block["id"], "srvtoolu_sandgate_");
      shows_code_ = shows_code_ || block["name"].text().ends_with("code_execution");
    }
  }

  // Returns the string that holds the block's bytes, which are no text.
  JsonView note_media(JsonView block, std::string_view type) {
    if (type == "image") {
      prompt_.images.push_back(block);
      return block["source"]["data"];
    }
    if (type == "image_url" || type == "input_image" || type == "computer_screenshot") {
      prompt_.images.push_back(block);
      return block["image_url"].is_object() ? block["image_url"]["url"] : block["image_url"];
    }
    if (type == "image_generation_call") {
      prompt_.images.push_back(block);
      return block["result"];
    }
    if (type == "document" && block["source"]["type"].is_any({"base64", "url"})) {
      return prompt_.pdfs.emplace_back(block["source"]["data"]);
    }
    if (type == "input_file" || (type == "file" && block.has("file"))) {
      return note_file((type == "file" ? block["file"] : block)["file_data"]);
    }
    if (type == "input_audio") {
      prompt_.has_audio = true;
      prompt_.audio_bytes += block["input_audio"]["data"].text_bytes();
      return block["input_audio"]["data"];
    }
    prompt_.other_files += type.ends_with("_url") || type.ends_with("video") ? 1 : 0;
    return {};
  }

  JsonView note_file(JsonView data) {
    if (text_starts_with(data, "data:application/pdf;")) {
      prompt_.pdfs.push_back(data);
    } else if (data.is_null() || text_starts_with(data, "http")) {
      prompt_.pdfs.emplace_back();
    } else {
      ++prompt_.other_files;
    }
    return data;
  }

  NativeRequest& request_;
  PromptContents& prompt_;
  std::vector<const JsonSpan*> media_bytes_;  // Those that the walk has yet to reach.
  bool may_forward_ = true;
  bool shows_code_ = false;
};

}  // namespace

bool scan_prompt(NativeRequest& request) { return PromptScanner(request).scan(); }

}  // namespace sandgate::forwarding

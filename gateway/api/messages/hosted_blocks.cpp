#include "gateway/api/messages/hosted_blocks.h"

#include <algorithm>
#include <array>
#include <set>

#include "common/text.h"

namespace sandgate::api {
namespace {

using chat::HostedKind;

struct ServerTool {
  HostedKind kind;
  std::string_view name;
  std::string_view result_type;  // With "_error", also the type of a failure.
};

constexpr auto kServerTools = std::to_array<ServerTool>({
    {HostedKind::kWebSearch, "web_search", "web_search_tool_result"},
    {HostedKind::kWebFetch, "web_fetch", "web_fetch_tool_result"},
    {HostedKind::kToolSearch, "tool_search_tool_regex", "tool_search_tool_result"},
    {HostedKind::kToolSearch, "tool_search_tool_bm25", "tool_search_tool_result"},
});

template <typename Value>
const ServerTool* find_server_tool(Value ServerTool::* member, Value value) {
  const auto* const found = std::ranges::find(kServerTools, value, member);
  return found == kServerTools.end() ? nullptr : found;
}

const ServerTool* server_tool_of(const Json& block) {
  const std::string_view type = block["type"].as_string();
  return type == "server_tool_use"
             ? find_server_tool<std::string_view>(&ServerTool::name, block["name"].as_string())
             : find_server_tool(&ServerTool::result_type, type);
}

Result<chat::HostedCall> read_server_call(const JsonFields& block, HostedKind kind) {
  chat::HostedCall call{.kind = kind};
  TRY(call.id, read_name(block, "id"));
  TRY(const JsonFields input, block.object("input"));
  TRY(call.url, input.text("url"));
  TRY(std::string query, input.text("query"));
  if (!query.empty()) {
    call.queries.push_back(std::move(query));
  }
  return call;
}

Status read_found_pages(const JsonFields& block, chat::HostedResult& result) {
  TRY(const std::vector<JsonFields> entries, block.objects("content"));
  for (const JsonFields& entry : entries) {
    TRY_OK(read_required_enum(entry, "type", {"web_search_result"}));
    chat::WebPage& page = result.pages.emplace_back();
    TRY(page.url, entry.text("url"));
    TRY(page.title, entry.text("title"));
    TRY(page.age, entry.text("page_age"));
  }
  return {};
}

// The block goes back to Anthropic as it is, so its source must not name a file that is kept there.
Status read_fetched_page(const JsonFields& content, chat::HostedResult& result) {
  chat::WebPage& page = result.pages.emplace_back();
  TRY(page.url, content.text("url"));
  TRY(const JsonFields document, read_required_object(content, "content"));
  TRY(page.title, document.text("title"));
  TRY(const JsonFields source, read_required_object(document, "source"));
  TRY(const std::string type, read_required_enum(source, "type", {"text", "base64"}));
  if (type == "text") {
    TRY(page.text, source.text("data"));
  } else {
    TRY(result.media.emplace_back(),
        read_media_base64(source, "data", chat::Media::Kind::kDocument, "application/pdf"));
  }
  return {};
}

Result<chat::HostedResult> read_server_result(const JsonFields& block, HostedKind kind) {
  chat::HostedResult result{.kind = kind};
  TRY(result.call_id, read_name(block, "tool_use_id"));
  if (kind == HostedKind::kWebSearch && !block.json()["content"].is_object()) {
    TRY_OK(read_found_pages(block, result));
    return result;
  }
  TRY(const JsonFields content, read_required_object(block, "content"));
  if (kind == HostedKind::kWebSearch || type_of(content).ends_with("_error")) {
    TRY(result.error, read_name(content, "error_code"));
  } else if (kind == HostedKind::kWebFetch) {
    TRY_OK(read_fetched_page(content, result));
  } else {
    TRY(const std::vector<JsonFields> references, content.objects("tool_references"));
    for (const JsonFields& reference : references) {
      TRY(result.tool_names.emplace_back(), read_name(reference, "tool_name"));
    }
  }
  return result;
}

std::string shown_id(const std::string& id) { return std::string(kForeignServerToolPrefix) + id; }

Json server_call_json(const chat::HostedCall& call, const ServerTool& tool) {
  return Json::object({{"type", "server_tool_use"},
                       {"id", shown_id(call.id)},
                       {"name", tool.name},
                       {"input", call.kind == HostedKind::kWebFetch
                                     ? Json::object({{"url", call.url}})
                                     : Json::object({{"query", join(call.queries, "; ")}})}});
}

Json found_pages_json(const chat::HostedResult& result) {
  Json pages = Json::array();
  for (const chat::WebPage& page : result.pages) {
    pages.push(Json::object({{"type", "web_search_result"},
                             {"url", page.url},
                             {"title", page.title.empty() ? page.url : page.title},
                             {"encrypted_content", kUnsignedThinking},
                             {"page_age", page.age.empty() ? Json() : Json(page.age)}}));
  }
  return pages;
}

// Only Anthropic shows what it fetched, so the text is often empty.
Json fetched_page_json(const chat::HostedResult& result) {
  const chat::WebPage page = result.pages.empty() ? chat::WebPage{} : result.pages.front();
  Json source = Json::object({{"type", "text"}, {"media_type", "text/plain"}, {"data", page.text}});
  if (!result.media.empty()) {
    const chat::Media& file = result.media.front();
    source = Json::object({{"type", "base64"}, {"media_type", file.mime}, {"data", file.base64}});
  }
  Json document = Json::object({{"type", "document"}, {"source", std::move(source)}});
  if (!page.title.empty()) {
    document.set("title", page.title);
  }
  return Json::object(
      {{"type", "web_fetch_result"}, {"url", page.url}, {"content", std::move(document)}});
}

Json found_tools_json(const chat::HostedResult& result) {
  Json references = Json::array();
  for (const std::string& name : result.tool_names) {
    references.push(Json::object({{"type", "tool_reference"}, {"tool_name", name}}));
  }
  return Json::object(
      {{"type", "tool_search_tool_search_result"}, {"tool_references", std::move(references)}});
}

// The SDKs know a closed list of codes.
std::string_view error_code_of(const chat::HostedResult& result) {
  const bool is_known =
      is_one_of(result.error, {"invalid_tool_input", "too_many_requests"}) ||
      (result.kind != HostedKind::kToolSearch && result.error == "max_uses_exceeded") ||
      (result.kind == HostedKind::kWebFetch && result.error == "url_not_accessible");
  return is_known ? std::string_view(result.error) : "unavailable";
}

Json server_result_json(const chat::HostedResult& result, const ServerTool& tool) {
  Json content;
  if (!result.error.empty()) {
    content = Json::object({{"type", std::string(tool.result_type) + "_error"},
                            {"error_code", error_code_of(result)}});
  } else if (result.kind == HostedKind::kWebSearch) {
    content = found_pages_json(result);
  } else if (result.kind == HostedKind::kWebFetch) {
    content = fetched_page_json(result);
  } else {
    content = found_tools_json(result);
  }
  return Json::object({{"type", tool.result_type},
                       {"tool_use_id", shown_id(result.call_id)},
                       {"content", std::move(content)}});
}

}  // namespace

std::optional<HostedKind> hosted_kind_named(std::string_view name) {
  const ServerTool* tool = find_server_tool(&ServerTool::name, name);
  return tool == nullptr ? std::nullopt : std::optional(tool->kind);
}

bool is_hosted_block(const Json& block) { return server_tool_of(block) != nullptr; }

Result<chat::Part> read_hosted_block(const JsonFields& block) {
  const HostedKind kind = server_tool_of(block.json())->kind;
  const bool is_call = type_of(block) == "server_tool_use";
  chat::Part part;
  if (is_call) {
    TRY(part.content, read_server_call(block, kind));
  } else {
    TRY(part.content, read_server_result(block, kind));
  }
  TRY(part.cache, read_cache_mark(block));
  block.skip({"caller"});
  Json own = Json::object();
  for (const char* key : {"type", "id", "name", "input", "tool_use_id", "content"}) {
    if (block.json().has(key)) {
      own.set(key, block.take(key));
    }
  }
  if (!block.json()[is_call ? "id" : "tool_use_id"].as_string().starts_with(
          kForeignServerToolPrefix)) {
    part.state = {.origin = "anthropic", .data = Json::object({{"block", std::move(own)}})};
  }
  return part;
}

Status read_block_citations(const JsonFields& block, chat::Text& text) {
  TRY(const std::vector<JsonFields> entries, block.objects("citations"));
  for (const JsonFields& entry : entries) {
    chat::Citation citation{.end = text.text.size(), .native = entry.take_all()};
    TRY(citation.url, entry.text("url"));
    TRY(citation.title, entry.text(entry.json().has("title") ? "title" : "document_title"));
    TRY(citation.quote, entry.text("cited_text"));
    citation.native.erase("file_id");  // Only replies have it.
    if (citation.native["encrypted_index"].as_string() == kUnsignedThinking) {
      citation.native = {};
    }
    text.citations.push_back(std::move(citation));
  }
  return {};
}

Json hosted_block_json(const chat::Part& part) {
  if (part.state.origin == "anthropic") {
    return part.state.data["block"];
  }
  const auto* call = part.as<chat::HostedCall>();
  const auto* result = part.as<chat::HostedResult>();
  const ServerTool* tool =
      find_server_tool(&ServerTool::kind, call != nullptr ? call->kind : result->kind);
  if (tool == nullptr) {
    return {};
  }
  return call != nullptr ? server_call_json(*call, *tool) : server_result_json(*result, *tool);
}

Json block_citation_json(const chat::Citation& citation) {
  if (!citation.native.is_null() || citation.url.empty()) {
    return citation.native;
  }
  return Json::object({{"type", "web_search_result_location"},
                       {"url", citation.url},
                       {"title", citation.title},
                       {"cited_text", citation.quote},
                       {"encrypted_index", kUnsignedThinking}});
}

std::vector<Json> cited_text_blocks(std::string_view text,
                                    const std::vector<chat::Citation>& citations) {
  std::set<std::size_t> cuts = {text.size()};
  for (const chat::Citation& citation : citations) {
    cuts.insert({citation.begin, citation.end});
  }
  cuts.erase(0);
  std::vector<Json> blocks;
  std::size_t begin = 0;
  for (const std::size_t end : cuts) {
    Json& block = blocks.emplace_back(
        Json::object({{"type", "text"}, {"text", text.substr(begin, end - begin)}}));
    for (const chat::Citation& citation : citations) {
      // A citation without a passage goes with the text before it.
      const bool overlaps = citation.begin < end && citation.end > begin;
      if (overlaps || citation.end == end || (citation.end == 0 && begin == 0)) {
        if (Json shown = block_citation_json(citation); !shown.is_null()) {
          block.slot("citations").push(std::move(shown));
        }
      }
    }
    begin = end;
  }
  return blocks;
}

}  // namespace sandgate::api

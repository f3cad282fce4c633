#include "gateway/providers/anthropic/server_tools.h"

#include <string>
#include <string_view>

namespace sandgate::providers {
namespace {

using chat::HostedKind;

// The later versions filter results in a container at Anthropic, which tenants must not share.
constexpr std::string_view kSearchType = "web_search_20250305";
constexpr std::string_view kFetchType = "web_fetch_20250910";

Json web_tool(std::string_view type, HostedKind kind, std::int64_t max_uses,
              const chat::Domains& domains) {
  Json tool = Json::object({{"type", type}, {"name", name_of(kind)}, {"max_uses", max_uses}});
  set_if_given(tool, "allowed_domains", domains.allowed);
  set_if_given(tool, "blocked_domains", domains.blocked);
  return tool;
}

std::optional<HostedKind> kind_named(std::string_view name) {
  for (const HostedKind kind :
       {HostedKind::kWebSearch, HostedKind::kWebFetch, HostedKind::kToolSearch}) {
    if (name.starts_with(name_of(kind))) {
      return kind;
    }
  }
  return std::nullopt;
}

void read_fetched(const Json& fetched, chat::HostedResult& result) {
  const Json& document = fetched["content"];
  const Json& source = document["source"];
  const bool is_text = source["type"] == Json("text");
  result.pages.push_back({.url = fetched["url"].as_string(),
                          .title = document["title"].as_string(),
                          .text = is_text ? source["data"].as_string() : ""});
  if (!is_text) {
    result.media.push_back({.kind = chat::Media::Kind::kDocument,
                            .mime = source["media_type"].as_string(),
                            .base64 = source["data"].as_string()});
  }
}

}  // namespace

std::vector<Json> server_tool_definitions(const chat::HostedTools& tools, Parameters& parameters) {
  std::vector<Json> definitions;
  if (const auto& search = tools.web_search) {
    Json& tool = definitions.emplace_back(
        web_tool(kSearchType, HostedKind::kWebSearch, search->max_uses, search->domains));
    parameters.take(kSearchBound);
    parameters.send(kSearchLocation, tool, "user_location");
  }
  if (const auto& fetch = tools.web_fetch) {
    Json& tool = definitions.emplace_back(
        web_tool(kFetchType, HostedKind::kWebFetch, fetch->max_uses, fetch->domains));
    parameters.send(kFetchTokens, tool, "max_content_tokens");
    if (fetch->citations) {
      tool.slot("citations").set("enabled", true);
    }
  }
  if (tools.tool_search) {
    definitions.push_back(Json::object(
        {{"type", "tool_search_tool_bm25_20251119"}, {"name", "tool_search_tool_bm25"}}));
  }
  return definitions;
}

std::optional<chat::HostedCall> read_server_tool_use(const Json& block) {
  const std::optional<HostedKind> kind = kind_named(block["name"].as_string());
  if (!kind || block["id"].as_string().empty()) {
    return std::nullopt;
  }
  const Json& input = block["input"];
  chat::HostedCall call{
      .kind = *kind, .id = block["id"].as_string(), .url = input["url"].as_string()};
  if (input.has("query")) {
    call.queries.push_back(input["query"].as_string());
  }
  return call;
}

std::optional<chat::HostedResult> read_server_tool_result(const Json& block) {
  const std::optional<HostedKind> kind = kind_named(block["type"].as_string());
  if (!kind) {
    return std::nullopt;
  }
  const Json& content = block["content"];
  chat::HostedResult result{.kind = *kind,
                            .call_id = block["tool_use_id"].as_string(),
                            .error = content["error_code"].as_string()};
  for (const Json& page : content.items()) {
    result.pages.push_back({.url = page["url"].as_string(),
                            .title = page["title"].as_string(),
                            .age = page["page_age"].as_string()});
  }
  for (const Json& reference : content["tool_references"].items()) {
    result.tool_names.push_back(reference["tool_name"].as_string());
  }
  if (content["type"] == Json("web_fetch_result")) {
    read_fetched(content, result);
  }
  return result;
}

chat::Citation read_anthropic_citation(const Json& citation) {
  return {.url = citation["url"].as_string(),
          .title = citation[citation.has("title") ? "title" : "document_title"].as_string(),
          .quote = citation["cited_text"].as_string(),
          .native = citation};
}

}  // namespace sandgate::providers

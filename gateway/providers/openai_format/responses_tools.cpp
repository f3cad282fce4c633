#include "gateway/providers/openai_format/responses_tools.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/openai_format/responses.h"

namespace sandgate::providers {
namespace {

using chat::HostedKind;

// The others raise the price in ways that no hold covers, or need events that are not translated.
constexpr std::string_view kImageOptions[] = {
    "action", "background", "input_fidelity",     "model",         "moderation",
    "size",   "quality",    "output_compression", "output_format", "input_image_mask"};

// A file id would name a file of the operator's account at OpenAI.
bool is_sent_image_option(const JsonMember& option) {
  return std::ranges::count(kImageOptions, option.key) > 0 && !option.value.has("file_id") &&
         option.value != Json("svg");
}

Json search_tool(const chat::WebSearch& search, Parameters& parameters) {
  Json tool = Json::object({{"type", "web_search"}});
  if (!search.domains.allowed.empty()) {
    tool.slot("filters").set("allowed_domains", Json::strings(search.domains.allowed));
  }
  parameters.take(kSearchBound);
  parameters.send(kSearchLocation, tool, "user_location");
  parameters.send(kSearchContextSize, tool, "search_context_size");
  parameters.send(kSearchIsLive, tool, "external_web_access");
  return tool;
}

Json image_tool(const chat::ImageGeneration& images, Parameters& parameters) {
  Json tool = Json::object({{"type", "image_generation"}});
  for (const JsonMember& option : images.options.members()) {
    if (is_sent_image_option(option)) {
      parameters.send(std::string(kImageOptionPrefix) + option.key, tool, option.key);
    }
  }
  return tool;
}

// Nothing is stored at OpenAI, so an item goes back without its id. A search's result has no item,
// and is given an empty one.
chat::ProviderState item_state(Json item) {
  std::erase_if(item.edit_members(), [](const JsonMember& member) {
    return member.key == "id" || member.key == "created_by";
  });
  return {.origin = std::string(kResponsesOrigin),
          .data = Json::object({{"block", std::move(item)}})};
}

std::string error_of_item(const Json& item) {
  return item["status"] == Json("completed") ? "" : "unavailable";
}

void read_web_item(const Json& item, AnswerWriter& answer, TokenUsage& usage) {
  const Json& action = item["action"];
  const bool is_search = !action.has("type") || action["type"] == Json("search");
  chat::HostedCall call{.kind = is_search ? HostedKind::kWebSearch : HostedKind::kWebFetch,
                        .id = item["id"].as_string(),
                        .url = action["url"].as_string()};
  for (const Json& query : action["queries"].items()) {
    call.queries.push_back(query.as_string());
  }
  if (call.queries.empty() && action.has("query")) {
    call.queries.push_back(action["query"].as_string());
  }
  chat::HostedResult result{.kind = call.kind, .error = error_of_item(item)};
  for (const Json& page : (item.has("results") ? item["results"] : action["sources"]).items()) {
    if (page.has("url")) {
      result.pages.push_back({.url = page["url"].as_string(),
                              .title = page["title"].as_string(),
                              .text = page["snippet"].as_string()});
    }
  }
  if (!is_search && result.pages.empty() && result.error.empty()) {
    result.pages.push_back({.url = call.url});
  }
  usage.web_searches += is_search && result.error.empty() ? 1 : 0;
  result.call_id = answer.hosted_call(std::move(call), item_state(item));
  answer.hosted_result(std::move(result), item_state({}));
}

// Without state: OpenAI finds an image's item only among stored ones.
void read_image_item(const Json& item, AnswerWriter& answer) {
  const std::string& format = item["output_format"].as_string();
  chat::Media image{.mime = "image/" + (format.empty() ? "png" : format),
                    .base64 = item["result"].as_string()};
  answer.image(item["id"].as_string(), item["revised_prompt"].as_string(), std::move(image));
}

}  // namespace

void write_hosted_tools(const chat::HostedTools& tools, Parameters& parameters, Json& body) {
  // One bound covers all tools, so only the lowest keeps each within its own.
  constexpr std::int64_t kNoBound = std::numeric_limits<std::int64_t>::max();
  std::int64_t bound = kNoBound;
  std::optional<chat::WebSearch> search = tools.web_search;
  if (!search && tools.web_fetch) {  // Only the search tool opens pages.
    search = {.max_uses = tools.web_fetch->max_uses, .domains = tools.web_fetch->domains};
  }
  if (search) {
    body.slot("tools").push(search_tool(*search, parameters));
    body.slot("include").push("web_search_call.action.sources");
    bound = search->max_uses;
  }
  if (tools.image_generation) {
    body.slot("tools").push(image_tool(*tools.image_generation, parameters));
    bound = std::min(bound, tools.image_generation->max_uses);
  }
  if (tools.tool_search) {
    body.slot("tools").push(Json::object({{"type", "tool_search"}}));
  }
  if (bound != kNoBound) {
    body.set("max_tool_calls", bound);
  }
}

bool read_hosted_item(const Json& item, AnswerWriter& answer, TokenUsage& usage) {
  const std::string& type = item["type"].as_string();
  if (type == "web_search_call") {
    read_web_item(item, answer, usage);
  } else if (type == "image_generation_call") {
    read_image_item(item, answer);
  } else if (type == "tool_search_call") {
    answer.hosted_call({.kind = HostedKind::kToolSearch,
                        .id = item["id"].as_string(),
                        .queries = {item["arguments"].dump()}},
                       item_state(item));
  } else if (type == "tool_search_output") {
    chat::HostedResult result{.kind = HostedKind::kToolSearch, .call_id = answer.last_hosted_id()};
    for (const Json& tool : item["tools"].items()) {
      result.tool_names.push_back(tool["name"].as_string());
    }
    answer.hosted_result(std::move(result), item_state(item));
  } else {
    return false;
  }
  return true;
}

void read_url_citation(const Json& citation, AnswerWriter& answer) {
  answer.cite_characters({.url = citation["url"].as_string(),
                          .title = citation["title"].as_string(),
                          .quote = citation["content"].as_string()},
                         citation["start_index"].as_int(), citation["end_index"].as_int());
}

}  // namespace sandgate::providers

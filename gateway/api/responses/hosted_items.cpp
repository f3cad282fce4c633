#include "gateway/api/responses/hosted_items.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/text.h"
#include "gateway/api/responses/tools.h"

namespace sandgate::api {
namespace {

using chat::HostedKind;

void add_page(std::vector<chat::WebPage>& pages, const Json& entry) {
  if (entry["url"].is_string()) {
    pages.push_back({.url = entry["url"].as_string(),
                     .title = entry["title"].as_string(),
                     .text = entry["snippet"].as_string()});
  }
}

Status read_search_item(const JsonFields& item, chat::HostedCall& call,
                        chat::HostedResult& result) {
  TRY(const JsonFields action, item.object("action"));
  TRY(call.queries, action.texts("queries"));
  TRY(std::string query, action.text("query"));
  if (call.queries.empty() && !query.empty()) {
    call.queries.push_back(std::move(query));
  }
  TRY(call.url, action.text("url"));
  if (is_one_of(type_of(action), {"open_page", "find_in_page"})) {
    call.kind = HostedKind::kWebFetch;
    result.pages.push_back({.url = call.url});
    return {};
  }
  const Json& sources = action.take("sources");
  const Json& results = item.take("results");
  for (const Json& entry : (results.size() > 0 ? results : sources).items()) {
    add_page(result.pages, entry);
  }
  return {};
}

Status read_image_item(const JsonFields& item, chat::HostedCall& call, chat::HostedResult& result) {
  call.kind = HostedKind::kImageGeneration;
  item.skip({"action", "background", "quality", "size"});  // The image shows them.
  TRY(std::string prompt, item.text("revised_prompt"));
  if (!prompt.empty()) {
    call.queries.push_back(std::move(prompt));
  }
  TRY(const std::string format, item.text("output_format", "png"));
  if (!item.json()["result"].as_string().empty()) {
    TRY(result.media.emplace_back(),
        read_media_base64(item, "result", chat::Media::Kind::kImage, "image/" + format));
  }
  return {};
}

// The provider's search for tools is two items, which no id joins.
Status read_tool_search_item(const JsonFields& item, std::vector<chat::Message>& messages) {
  item.skip({"execution", "call_id"});
  append_to_assistant(messages, {});
  std::vector<chat::Part>& parts = messages.back().parts;
  if (type_of(item) == "tool_search_call") {
    parts.push_back({.content = chat::HostedCall{
                         .kind = HostedKind::kToolSearch,
                         .id = fmt::format("search_{}_{}", messages.size(), parts.size()),
                         .queries = {item.take("arguments").dump()}}});
    return {};
  }
  const auto* call = parts.empty() ? nullptr : parts.back().as<chat::HostedCall>();
  if (call == nullptr) {
    return invalid_field(item.path_of("type"), "must follow a tool_search_call");
  }
  chat::HostedResult result{.kind = HostedKind::kToolSearch,
                            .call_id = call->id,
                            .tool_names = function_names(item.take("tools"))};
  parts.push_back({.content = std::move(result)});
  return {};
}

Json action_json(const chat::HostedCall& call) {
  if (call.kind == HostedKind::kWebFetch) {
    return Json::object({{"type", "open_page"}, {"url", call.url}});
  }
  return Json::object({{"type", "search"},
                       {"query", call.queries.empty() ? "" : call.queries.front()},
                       {"queries", Json::strings(call.queries)}});
}

const Json& own_item(const chat::Part& part) {
  static const Json kNone;
  return part.state.origin == "openai" ? part.state.data["block"] : kNone;
}

}  // namespace

bool is_hosted_item(const Json& item) {
  const std::string& type = item["type"].as_string();
  if (type == "tool_search_call" || type == "tool_search_output") {
    return item.has("execution") ? item["execution"].as_string() == "server" : !item.has("call_id");
  }
  return type == "web_search_call" || type == "image_generation_call";
}

Status read_hosted_item(const JsonFields& item, std::vector<chat::Message>& messages) {
  if (type_of(item).starts_with("tool_search")) {
    return read_tool_search_item(item, messages);
  }
  append_to_assistant(messages, {});
  std::vector<chat::Part>& parts = messages.back().parts;
  chat::HostedCall call{.id = fmt::format("hosted_{}_{}", messages.size(), parts.size())};
  chat::HostedResult result{.call_id = call.id};
  TRY_OK(type_of(item) == "web_search_call" ? read_search_item(item, call, result)
                                            : read_image_item(item, call, result));
  result.kind = call.kind;
  if (item.take("status").as_string() == "failed") {
    result.error = "unavailable";
  }
  parts.push_back({.content = std::move(call)});
  parts.push_back({.content = std::move(result)});
  return {};
}

void HostedItems::add(const chat::Part& part) {
  const auto* result = part.as<chat::HostedResult>();
  if (result == nullptr) {
    running_.push_back(part);
    return;
  }
  const auto call = std::ranges::find(running_, result->call_id, [](const chat::Part& running) {
    return running.as<chat::HostedCall>()->id;
  });
  if (call == running_.end()) {
    write({.kind = result->kind}, *result, own_item(part));  // It began in an earlier answer.
    return;
  }
  write(*call->as<chat::HostedCall>(), *result, own_item(own_item(part).is_null() ? *call : part));
  running_.erase(call);
}

void HostedItems::flush() {
  for (const chat::Part& call : std::exchange(running_, {})) {
    write(*call.as<chat::HostedCall>(), {.error = "unavailable"}, own_item(call));
  }
}

void HostedItems::write(const chat::HostedCall& call, const chat::HostedResult& result,
                        const Json& own) {
  if (call.kind == HostedKind::kImageGeneration) {
    write_image(call, result, own);
  } else if (call.kind == HostedKind::kToolSearch) {
    write_tool_search(call, result);
  } else {
    write_search(call, result, own);
  }
}

void HostedItems::write_search(const chat::HostedCall& call, const chat::HostedResult& result,
                               const Json& own) {
  Json action = own.has("action") ? own["action"] : action_json(call);
  action.erase("sources");
  Json item = open("ws", Json::object({{"type", "web_search_call"}, {"action", action}}), result);
  for (const char* step : {"in_progress", "searching", "completed"}) {
    output_.write_about_item("web_search_call", step);
  }
  for (const chat::WebPage& page : result.pages) {
    if (shows_sources_ && call.kind == HostedKind::kWebSearch) {
      item.slot("action").slot("sources").push(Json::object({{"type", "url"}, {"url", page.url}}));
    }
    if (shows_results_) {
      item.slot("results").push(Json::object({{"type", "text_result"},
                                              {"url", page.url},
                                              {"title", page.title},
                                              {"snippet", page.text}}));
    }
  }
  output_.end_item(std::move(item));
}

void HostedItems::write_image(const chat::HostedCall& call, const chat::HostedResult& result,
                              const Json& own) {
  Json item = own;
  item.set("type", "image_generation_call");
  item.set("result", nullptr);
  if (!call.queries.empty()) {
    item.set("revised_prompt", call.queries.front());
  }
  item = open("ig", std::move(item), result);
  for (const char* step : {"in_progress", "generating", "completed"}) {
    output_.write_about_item("image_generation_call", step);
  }
  if (!result.media.empty()) {
    const chat::Media& image = result.media.front();
    item.set("result", image.base64);
    if (!item.has("output_format")) {
      item.set("output_format", image.mime.substr(image.mime.find('/') + 1));
    }
  }
  output_.end_item(std::move(item));
}

void HostedItems::write_tool_search(const chat::HostedCall& call,
                                    const chat::HostedResult& result) {
  Json found = Json::array();
  for (const std::string& name : result.tool_names) {
    const auto known = tools_.find(name);
    if (known == tools_.end() || known->second.definition.is_null()) {
      continue;
    }
    const ClientTool& tool = known->second;
    found.push(tool.space.empty() ? tool.definition
                                  : Json::object({{"type", "namespace"},
                                                  {"name", tool.space},
                                                  {"description", ""},
                                                  {"tools", Json::array({tool.definition})}}));
  }
  const auto add_item = [this](const char* prefix, const char* type, const char* key, Json value) {
    Json item = Json::object(
        {{"type", type}, {"execution", "server"}, {"call_id", nullptr}, {key, std::move(value)}});
    output_.end_item(open(prefix, std::move(item), {}));
  };
  add_item("tsc", "tool_search_call", "arguments",
           Json::object({{"query", join(call.queries, "; ")}}));
  add_item("tso", "tool_search_output", "tools", std::move(found));
}

Json HostedItems::open(std::string_view id_prefix, Json item, const chat::HostedResult& result) {
  output_.name_next_item(id_prefix);
  item.set("id", output_.item_id());
  item.set("status", "in_progress");
  output_.write_item("added", item);
  item.set("status", result.error.empty() ? "completed" : "failed");
  return item;
}

}  // namespace sandgate::api

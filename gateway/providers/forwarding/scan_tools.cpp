// Sorts a request's tools into the client's own and the provider's. A type that is not listed here
// may be one that the provider runs and bills, so it is never forwarded.
#include <algorithm>

#include "gateway/providers/forwarding/scan_steps.h"

namespace sandgate::forwarding {
namespace {

// Anthropic's types end in a date.
constexpr std::string_view kAnthropicClientTools[] = {
    "bash_", "text_editor_", "computer_", "browser_toolset_", "memory_", "wait_"};

// False if a limit is there, and is no count.
bool read_most_uses(JsonView limit, std::int64_t& max_uses) {
  max_uses = limit.integer().value_or(max_uses);
  return limit.is_null() || limit.integer().value_or(0) >= 1;
}

bool scan_anthropic_tool(JsonView tool, NativeRequest& request) {
  chat::HostedTools& hosted = request.outline.hosted;
  const std::string type = tool["type"].text();
  const auto starts_type = [&type](std::string_view start) { return type.starts_with(start); };
  if (!tool.has("type") || type == "custom" ||
      std::ranges::any_of(kAnthropicClientTools, starts_type)) {
    request.client_tools.push_back(tool);
    return true;
  }
  if (starts_type("tool_search_tool_")) {
    hosted.tool_search = true;
    return true;
  }
  // A second definition would have uses of its own, beyond the hold.
  if (starts_type("web_search_") && !hosted.web_search) {
    request.web_searches.push_back(tool);
    return read_most_uses(tool["max_uses"], hosted.web_search.emplace().max_uses);
  }
  if (starts_type("web_fetch_") && !hosted.web_fetch) {
    request.web_fetches.push_back(tool);
    chat::WebFetch& fetch = hosted.web_fetch.emplace();
    fetch.max_content_tokens = tool["max_content_tokens"].integer();
    return read_most_uses(tool["max_uses"], fetch.max_uses) &&
           (!tool.has("max_content_tokens") || fetch.max_content_tokens.value_or(0) >= 1);
  }
  return false;
}

bool is_run_by_client(JsonView tool) {
  const JsonView type = tool["type"];
  if (type.is("shell")) {
    return !tool.has("environment") || tool["environment"]["type"].is("local");
  }
  if (type.is_any({"tool_search", "video_read"})) {
    return tool["execution"].is("client");
  }
  return type.is_any({"function", "custom", "local_shell", "apply_patch", "computer",
                      "computer_use_preview", "clock"});
}

bool scan_responses_tool(JsonView tool, NativeRequest& request) {
  chat::HostedTools& hosted = request.outline.hosted;
  const JsonView most = request.root["max_tool_calls"];
  const std::string type = tool["type"].text();
  if (is_run_by_client(tool)) {
    request.client_tools.push_back(tool);
    return true;
  }
  if (type == "namespace") {
    request.client_tools.push_back(tool);
    return scan_tools(tool["tools"], request);
  }
  if (type == "tool_search") {
    hosted.tool_search = true;
    return true;
  }
  if (type.starts_with("web_search")) {
    return read_most_uses(most, hosted.web_search.emplace().max_uses);
  }
  if (type == "image_generation" && !hosted.image_generation) {
    chat::ImageGeneration& images = hosted.image_generation.emplace();
    // The options that decide the price.
    for (const std::string_view name : {"model", "output_format", "frame_count"}) {
      if (tool.has(name)) {
        images.options.set(name, Json::parse(tool[name].raw()).value_or(Json()));
      }
    }
    return read_most_uses(most, images.max_uses);
  }
  return false;
}

}  // namespace

bool scan_tool(JsonView tool, NativeRequest& request) {
  if (!tool.is_object()) {
    return false;
  }
  switch (request.dialect) {
    case Dialect::kMessages:
      return scan_anthropic_tool(tool, request);
    case Dialect::kResponses:
      return scan_responses_tool(tool, request);
    case Dialect::kChatCompletions:
      break;
  }
  request.client_tools.push_back(tool);
  return tool["type"].is_any({"function", "custom"});
}

bool scan_tools(JsonView tools, NativeRequest& request) {
  for (const JsonView tool : tools) {
    if (!scan_tool(tool, request)) {
      return false;
    }
  }
  return tools.is_array() || tools.is_null();
}

}  // namespace sandgate::forwarding

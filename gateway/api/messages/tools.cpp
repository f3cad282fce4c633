#include "gateway/api/messages/tools.h"

#include <algorithm>
#include <map>
#include <set>

#include "gateway/api/dialect/sandbox_tools.h"
#include "gateway/api/dialect/tools.h"
#include "gateway/api/messages/hosted_blocks.h"

namespace sandgate::api {
namespace {

using Mode = chat::ToolChoice::Mode;

Result<chat::WebSearch> read_web_search(const JsonFields& tool) {
  chat::WebSearch search;
  TRY_OK(read_max_uses(tool, "max_uses", search.max_uses));
  TRY(search.domains, read_domains(tool));
  TRY(const JsonFields location, tool.object("user_location"));
  TRY(search.location, read_user_location(location));
  return search;
}

Result<chat::WebFetch> read_web_fetch(const JsonFields& tool) {
  chat::WebFetch fetch;
  TRY_OK(read_max_uses(tool, "max_uses", fetch.max_uses));
  TRY(fetch.domains, read_domains(tool));
  TRY(fetch.max_content_tokens, tool.integer("max_content_tokens", 1, kMaxTokenCount));
  TRY(const JsonFields citations, tool.object("citations"));
  TRY(fetch.citations, read_flag(citations, "enabled"));
  return fetch;
}

Result<chat::Tool> read_client_function(const JsonFields& tool, const std::string& type) {
  if (type == "custom") {
    TRY_OK(read_required_object(tool, "input_schema"));
    return read_function(tool, "input_schema");
  }
  std::optional<chat::Tool> builtin = builtin_tool(type);
  if (!builtin || builtin->native.origin != "anthropic") {
    return unsupported_type(tool,
                            "custom, code_interpreter, or a bash, text_editor, memory, web_search, "
                            "web_fetch, tool_search or code_execution tool");
  }
  TRY_OK(read_required_enum(tool, "name", {builtin->name}));
  builtin->native.data.set("name", builtin->name);
  TRY(const auto shown, tool.integer("max_characters", 1, kMaxTokenCount));
  if (shown) {
    builtin->native.data.set("max_characters", *shown);
  }
  return std::move(*builtin);
}

Status read_anthropic_tool(const JsonFields& tool, chat::Request& request) {
  TRY(const std::string type, tool.text("type", "custom"));
  tool.skip({"name"});  // That of a tool which the client does not run follows from its type.
  if (type == "code_interpreter") {
    request.code_interpreter = true;
  } else if (type == "mcp") {
    TRY_OK(read_tool_server(tool, request));
  } else if (type.starts_with("code_execution_")) {
    use_code_execution(type, request);
  } else if (type.starts_with("web_search_")) {
    TRY(request.hosted.web_search, read_web_search(tool));
  } else if (type.starts_with("web_fetch_")) {
    TRY(request.hosted.web_fetch, read_web_fetch(tool));
  } else if (type.starts_with("tool_search_tool_")) {
    request.hosted.tool_search = true;
  } else {
    TRY_OK(check_tool_count(request.tools.size() + 1));
    TRY(chat::Tool function, read_client_function(tool, type));
    TRY(function.cache, read_cache_mark(tool));
    TRY(function.deferred, read_flag(tool, "defer_loading"));
    TRY(const std::vector<JsonFields> examples, tool.objects("input_examples"));
    for (const JsonFields& example : examples) {
      function.input_examples.push(example.take_all());
    }
    request.tools.push_back(std::move(function));
  }
  return {};
}

// Follows a conversation, in which a client loads its deferred tools, and adds and removes others.
class ToolHistory {
 public:
  explicit ToolHistory(chat::Request& request) : request_(request) {}

  Status read(const JsonFields& turn) {
    const Json::Array& blocks = turn.json()["content"].items();
    if (std::ranges::any_of(blocks, is_tool_change)) {
      TRY(const std::vector<JsonFields> changes, turn.objects("content"));
      for (const JsonFields& change : changes) {
        TRY_OK(is_tool_change(change.json()) ? read_change(change) : Status());
      }
    }
    for (const Json& block : blocks) {
      if (block["type"].as_string() == "tool_use" && !request_.hosted.tool_search) {
        load(block["name"].as_string());
      }
      for (const Json& output : block["content"].items()) {
        if (output["type"].as_string() == "tool_reference") {
          load(output["tool_name"].as_string());
        }
      }
    }
    return {};
  }

  void load(const std::string& name) { loaded_.try_emplace(name, loaded_.size() + 1); }

  // Loaded tools go last, in the order of loading, so that the list only grows at its end.
  void apply() {
    std::vector<chat::Tool>& tools = request_.tools;
    if (has_definitions_) {
      keep_last_definitions(tools);
    }
    const auto rank = [this](const chat::Tool& tool) {
      const auto found = loaded_.find(tool.name);
      return tool.deferred && found != loaded_.end() ? found->second : 0;
    };
    std::ranges::stable_sort(tools, {}, rank);
    for (chat::Tool& tool : tools) {
      tool.deferred = tool.deferred && !loaded_.contains(tool.name);
    }
    std::erase_if(tools, [this](const chat::Tool& tool) {
      return removed_.contains(tool.name) || (tool.deferred && !request_.hosted.tool_search);
    });
  }

 private:
  Status read_change(const JsonFields& change) {
    TRY(const JsonFields tool, read_required_object(change, "tool"));
    TRY(const std::string type,
        read_required_enum(tool, "type", {"tool_reference", "tool_definition"}));
    TRY(const JsonFields named,
        type == "tool_definition" ? read_required_object(tool, "definition") : tool);
    TRY(const std::string name, read_name(named, "name"));
    if (type_of(change) == "tool_removal") {
      remove(name);
      return {};
    }
    if (type == "tool_definition") {
      has_definitions_ = true;
      TRY_OK(read_anthropic_tool(named, request_));
    }
    removed_.erase(name);
    load(name);
    return {};
  }

  void remove(const std::string& name) {
    removed_.insert(name);
    if (hosted_kind_named(name) == chat::HostedKind::kWebSearch) {
      request_.hosted.web_search.reset();
    } else if (hosted_kind_named(name) == chat::HostedKind::kWebFetch) {
      request_.hosted.web_fetch.reset();
    }
  }

  chat::Request& request_;
  std::map<std::string, std::size_t> loaded_;  // With each one's place, from 1.
  std::set<std::string> removed_;
  bool has_definitions_ = false;
};

chat::ToolChoice choice_named(std::string name, const chat::Request& request) {
  if (std::ranges::find(request.tools, name, &chat::Tool::name) != request.tools.end()) {
    return {.mode = Mode::kNamed, .name = std::move(name)};
  }
  if (const std::optional<chat::HostedKind> hosted = hosted_kind_named(name)) {
    return {.mode = Mode::kNamed, .hosted = hosted};
  }
  const bool is_sandbox = request.code_interpreter && name == "code_execution";
  return {.mode = Mode::kNamed, .name = is_sandbox ? std::string(kRunCode) : std::move(name)};
}

Status read_anthropic_choice(const JsonFields& choice, chat::Request& request) {
  TRY(const std::string type, read_required_enum(choice, "type", {"auto", "any", "none", "tool"}));
  TRY(const bool one_at_a_time, read_flag(choice, "disable_parallel_tool_use"));
  if (one_at_a_time) {
    request.parallel_tool_calls = false;
  }
  if (type == "tool") {
    TRY(std::string name, read_name(choice, "name"));
    request.tool_choice = choice_named(std::move(name), request);
  } else if (type != "auto") {
    request.tool_choice.mode = type == "none" ? Mode::kNone : Mode::kRequired;
  }
  return {};
}

}  // namespace

bool is_tool_change(const Json& block) {
  return is_one_of(block["type"].as_string(), {"tool_addition", "tool_removal"});
}

Status read_anthropic_tools(const JsonFields& body, const std::vector<JsonFields>& turns,
                            chat::Request& request) {
  TRY(const std::vector<JsonFields> tools, read_tool_list(body));
  for (const JsonFields& tool : tools) {
    TRY_OK(read_anthropic_tool(tool, request));
  }
  ToolHistory history(request);
  for (const JsonFields& turn : turns) {
    TRY_OK(history.read(turn));
  }
  if (body.json().has("tool_choice")) {
    TRY(const JsonFields choice, body.object("tool_choice"));
    TRY_OK(read_anthropic_choice(choice, request));
    history.load(request.tool_choice.name);
  }
  history.apply();
  return check_tools(request);
}

}  // namespace sandgate::api

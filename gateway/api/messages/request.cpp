// The request of POST /v1/messages and /v1/messages/count_tokens.
#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/sandbox_tools.h"
#include "gateway/api/messages/content.h"
#include "gateway/api/messages/tools.h"

namespace sandgate::api {
namespace {

constexpr std::int64_t kMinThinkingBudget = 1024;

Status read_output_config(const JsonFields& body, ParsedChat& parsed) {
  TRY(const JsonFields config, body.object("output_config"));
  TRY(parsed.request.reasoning.effort, read_effort(config, "effort"));
  parsed.request.reasoning.thinking = chat::ReasoningOptions::Switch::kModelDefault;
  // `output_format` is the name that the format had as a beta.
  TRY(const JsonFields format,
      config.json().has("format") ? config.object("format") : body.object("output_format"));
  if (format.json().size() > 0) {
    TRY(parsed.request.format, read_output_format(format, format));
    parsed.request.format.strict = true;  // Anthropic always enforces the schema.
  }
  return {};
}

// A system message can change the effort from there on.
Status read_later_efforts(const std::vector<JsonFields>& turns, chat::ReasoningOptions& reasoning) {
  for (const JsonFields& turn : turns) {
    if (turn.json()["output_config"].has("effort")) {
      TRY(const JsonFields config, turn.object("output_config"));
      TRY(reasoning.effort, read_effort(config, "effort"));
    }
  }
  return {};
}

Status check_thinking_budget(const Json& body, const chat::Request& request) {
  if (body["thinking"]["type"].as_string() != "enabled") {
    return {};
  }
  const std::int64_t budget = request.reasoning.budget_tokens.value_or(0);
  if (budget < kMinThinkingBudget || budget >= request.max_output_tokens.value_or(kMaxTokenCount)) {
    return invalid_field("thinking.budget_tokens", "must be at least 1024 and below `max_tokens`");
  }
  return {};
}

// The id may come alone, or in an object that can also list skills.
Status read_container(const JsonFields& body, ParsedChat& parsed) {
  if (body.json()["container"].is_string()) {
    return read_container_id(body, "container", parsed.request);
  }
  TRY(const JsonFields container, body.object("container"));
  if (container.json().has("id")) {
    return read_container_id(container, "id", parsed.request);
  }
  return {};
}

}  // namespace

Result<ParsedChat> parse_messages(const Json& body, MessagesUse use, std::string_view workspace) {
  ParsedChat parsed;
  chat::Request& request = parsed.request;
  JsonReads reads;
  TRY(const JsonFields fields, JsonFields::of(body, {}, &reads));
  TRY_OK(read_shared_options(fields, {"container"}, workspace, parsed));
  TRY_OK(read_container(fields, parsed));
  TRY(request.max_output_tokens, fields.integer("max_tokens", 1, kMaxTokenCount));
  if (use == MessagesUse::kAnswer && !request.max_output_tokens) {
    return invalid_field("max_tokens", "is required");
  }
  TRY(const std::vector<JsonFields> turns, read_nonempty_list(fields, "messages"));
  TRY_OK(read_anthropic_conversation(fields, turns, parsed));
  TRY_OK(read_anthropic_tools(fields, turns, request));
  TRY(request.stop, read_stop(fields, "stop_sequences"));
  TRY(request.tuning.temperature, fields.number("temperature", 0, 1));
  TRY(request.tuning.top_p, fields.number("top_p", 0, 1));
  TRY(request.tuning.top_k, fields.integer("top_k", 0, kMaxTokenCount));
  TRY_OK(read_output_config(fields, parsed));
  TRY_OK(read_later_efforts(turns, request.reasoning));
  TRY_OK(read_thinking(fields, parsed));
  TRY_OK(check_thinking_budget(body, request));
  note_unread(body, std::move(reads), parsed.dropped);
  return parsed;
}

}  // namespace sandgate::api

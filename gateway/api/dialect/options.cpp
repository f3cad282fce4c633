// The settings of a request that the dialects share, and those that none of them may pass on.
#include <fmt/core.h>

#include <array>

#include "common/text.h"
#include "credits/amount.h"
#include "gateway/api/dialect/fields.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMaxNameBytes = 256;
constexpr std::size_t kMaxFallbacks = 8;
constexpr std::size_t kMaxStopSequences = 64;
constexpr std::int64_t kMaxTopLogprobs = 20;

constexpr std::string_view kChangesPrice =
    "is not supported: it changes the provider's price in a way that Sandgate does not meter";
constexpr std::string_view kLegacyFunctions = "is not supported: use `tools` and `tool_choice`";
constexpr std::string_view kProviderState =
    "is not supported: it needs state that only the provider keeps";

struct RefusedOption {
  std::string_view key;
  std::string_view problem;
  std::string_view harmless_value{};  // It asks for the standard behaviour.
};

constexpr auto kRefusedOptions = std::to_array<RefusedOption>({
    {"speed", kChangesPrice, "standard"},
    {"inference_geo", kChangesPrice, "global"},
    {"modalities", kChangesPrice, "text"},
    {"audio", kChangesPrice},
    {"prediction", kChangesPrice},
    {"best_of", kChangesPrice},
    {"mcp_servers", kChangesPrice},
    {"compaction", kChangesPrice},
    {"plugins", kChangesPrice},
    {"provider", kChangesPrice},
    {"models", "is not supported: use `fallbacks`"},
    {"functions", kLegacyFunctions},
    {"function_call", kLegacyFunctions},
    {"moderation", "is not supported: no moderation would take place"},
    {"background", "is not supported: use `stream` for a long answer"},
    {"conversation", "is not supported: use `previous_response_id`"},
    {"container", "is not supported: use `workspace`"},
    {"prompt", kProviderState},
    {"thread", kProviderState},
    {"resumption", kProviderState},
});

bool is_harmless_word(const RefusedOption& option, const Json& value) {
  return !option.harmless_value.empty() && value.as_string() == option.harmless_value;
}

bool is_harmless(const RefusedOption& option, const Json& value) {
  if (!value.is_array()) {
    return value.is_null() || value == Json(false) || is_harmless_word(option, value);
  }
  for (const Json& item : value.items()) {
    if (!is_harmless_word(option, item)) {
      return false;
    }
  }
  return true;
}

Status screen_options(const JsonFields& body, Names own) {
  for (const RefusedOption& option : kRefusedOptions) {
    if (!is_one_of(option.key, own) && !is_harmless(option, body.take(option.key))) {
      return unsupported(body, option.key, option.problem);
    }
  }
  return {};
}

Result<std::string> read_service_tier(const JsonFields& body) {
  TRY(std::string tier, body.text("service_tier"));
  if (is_one_of(tier, {"", "auto", "default", "standard_only"})) {
    return std::string();
  }
  if (!parse_service_tier(tier)) {
    return unsupported(body, "service_tier", "names a tier that has no price here");
  }
  return tier;
}

// OpenAI's two fields and Anthropic's one. None reaches a provider.
std::string end_user_of(const Json& body) {
  return join({body["user"].as_string(), body["safety_identifier"].as_string(),
               body["metadata"]["user_id"].as_string()},
              "\n");
}

}  // namespace

Result<std::string> read_model(const JsonFields& body) {
  TRY(std::string model, read_name(body, "model"));
  if (model.size() > kMaxNameBytes) {
    return invalid_field("model", fmt::format("must be at most {} bytes long", kMaxNameBytes));
  }
  return model;
}

Status read_shared_options(const JsonFields& body, Names own, std::string_view workspace,
                           ParsedChat& parsed) {
  chat::Request& request = parsed.request;
  TRY_OK(screen_options(body, own));
  TRY(request.model, read_model(body));
  TRY(request.stream, read_flag(body, "stream"));
  TRY(request.max_cost, read_max_cost(body));
  TRY(request.fallbacks, read_fallbacks(body));
  TRY(request.cache_whole_prompt, read_cache_mark(body));
  TRY(request.service_tier, read_service_tier(body));
  request.end_user = end_user_of(body.json());
  if (body.json().has("workspace")) {
    TRY(request.workspace, read_name(body, "workspace"));
  } else if (!workspace.empty()) {
    request.workspace = workspace;
  }
  return {};
}

Result<std::vector<std::string>> read_fallbacks(const JsonFields& body) {
  TRY(std::vector<std::string> fallbacks, body.texts("fallbacks"));
  if (fallbacks.size() > kMaxFallbacks) {
    return invalid_field("fallbacks", fmt::format("may name at most {} models", kMaxFallbacks));
  }
  for (const std::string& name : fallbacks) {
    if (name.empty() || name.size() > kMaxNameBytes) {
      return invalid_field("fallbacks", "must hold names of models");
    }
  }
  return fallbacks;
}

Result<std::optional<NanoCredits>> read_max_cost(const JsonFields& body) {
  if (!body.json().has("max_cost")) {
    return std::nullopt;
  }
  TRY(const NanoCredits amount, credits::credits_from_json(body.take("max_cost"), "max_cost"));
  return amount;
}

Status read_openai_sampling(const JsonFields& body, chat::Tuning& tuning) {
  TRY(tuning.temperature, body.number("temperature", 0, 2));
  TRY(tuning.top_p, body.number("top_p", 0, 1));
  TRY(tuning.top_logprobs, body.integer("top_logprobs", 0, kMaxTopLogprobs));
  TRY(tuning.prompt_cache_key, body.text("prompt_cache_key"));
  return {};
}

Result<std::string> read_effort(const JsonFields& object, std::string_view key) {
  return read_enum(object, key, {"none", "minimal", "low", "medium", "high", "xhigh", "max"});
}

Result<std::vector<std::string>> read_stop(const JsonFields& body, std::string_view key) {
  std::vector<std::string> stop;
  if (body.json()[key].is_string()) {
    stop.push_back(body.take(key).as_string());
  } else {
    TRY(stop, body.texts(key));
  }
  std::erase(stop, "");
  if (stop.size() > kMaxStopSequences) {
    return invalid_field(key, fmt::format("may hold at most {} sequences", kMaxStopSequences));
  }
  return stop;
}

Status read_thinking(const JsonFields& body, ParsedChat& parsed) {
  if (!body.json().has("thinking")) {
    return {};
  }
  chat::ReasoningOptions& reasoning = parsed.request.reasoning;
  TRY(const JsonFields thinking, body.object("thinking"));
  TRY(const std::string type,
      read_required_enum(thinking, "type", {"enabled", "adaptive", "disabled", "between_tools"}));
  // The latter is the least thinking that some Claude models can do.
  if (type == "disabled" || type == "between_tools") {
    reasoning = {.effort = reasoning.effort, .thinking = chat::ReasoningOptions::Switch::kOff};
    return {};
  }
  TRY(const std::string display,
      read_enum(thinking, "display", {"summarized", "omitted", "updates", "titles"}));
  TRY(reasoning.budget_tokens, thinking.integer("budget_tokens", 1, kMaxTokenCount));
  reasoning.adaptive = !reasoning.budget_tokens.has_value();
  reasoning.want_text = display != "omitted";
  return {};
}

Status read_reasoning(const JsonFields& body, ParsedChat& parsed) {
  if (!body.json().has("reasoning")) {
    return {};
  }
  chat::ReasoningOptions& options = parsed.request.reasoning;
  TRY(const JsonFields reasoning, body.object("reasoning"));
  TRY(const std::string mode, reasoning.text("mode", "standard"));
  if (mode != "standard") {
    return unsupported(reasoning, "mode", kChangesPrice);
  }
  TRY(const std::optional<bool> enabled, reasoning.flag("enabled"));
  if (enabled == false) {
    options = {.effort = "none"};
    return {};
  }
  if (reasoning.json().has("effort")) {
    TRY(options.effort, read_effort(reasoning, "effort"));
  }
  TRY(options.budget_tokens, reasoning.integer("max_tokens", 1, kMaxTokenCount));
  TRY(const std::string summary, read_enum(reasoning, "summary", {"auto", "concise", "detailed"}));
  options.adaptive = enabled == true && options.effort.empty() && !options.budget_tokens;
  options.want_text = !summary.empty();
  return {};
}

Result<chat::OutputFormat> read_output_format(const JsonFields& format, const JsonFields& details) {
  using Kind = chat::OutputFormat::Kind;
  TRY(const std::string type,
      read_required_enum(format, "type", {"text", "json_object", "json_schema"}));
  if (type != "json_schema") {
    return chat::OutputFormat{.kind = type == "text" ? Kind::kText : Kind::kJsonObject};
  }
  chat::OutputFormat output{.kind = Kind::kJsonSchema};
  TRY(const JsonFields schema, read_required_object(details, "schema"));
  TRY(output.name, details.text("name", "response"));
  TRY(output.strict, details.flag("strict"));
  output.schema = schema.take_all();
  return output;
}

void drop_betas(std::string_view header, std::vector<std::string>& dropped) {
  for (const std::string_view entry : split(header, ',')) {
    if (const std::string_view beta = trim(entry); !beta.empty()) {
      note_dropped(fmt::format("anthropic-beta.{}", beta), dropped);
    }
  }
}

}  // namespace sandgate::api

#include "gateway/providers/forwarding/native_request.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "common/json_surrogates.h"
#include "common/text.h"
#include "gateway/providers/anthropic/messages.h"
#include "gateway/providers/forwarding/scan_steps.h"

namespace sandgate::forwarding {
namespace {

constexpr std::int64_t kMaxModelNameBytes = 256;
constexpr std::size_t kMaxFallbackModels = 8;
constexpr std::int64_t kMaxChoiceCount = 128;
constexpr std::int64_t kMaxOutputCap = 1'000'000'000;
constexpr std::size_t kMaxSchemaValues = 100'000;

// Codex chooses the form of its requests and replies with the last three.
constexpr std::string_view kOpenAiHeaders[] = {"OpenAI-Beta",
                                               "x-openai-internal-codex-responses-lite",
                                               "x-openai-subagent", "x-codex-beta-features"};

// An option that is never forwarded, unless its value asks for the standard behaviour.
struct GuardedOption {
  std::string_view key;
  std::string_view harmless_value{};
};

constexpr auto kGuardedOptions = std::to_array<GuardedOption>({
    // They name, or make, what the provider keeps for the account that all tenants share.
    {"conversation"},
    {"prompt"},
    {"thread"},
    {"resumption"},
    {"background"},
    {"background_options"},
    {"mcp_servers"},
    {"skills"},
    {"preset"},
    // They cost more than the reply's tokens show, or than the cap allows.
    {"audio"},
    {"modalities", "text"},
    {"prediction"},
    {"web_search_options"},
    {"search_parameters"},
    {"enable_search"},
    {"plugins"},
    {"models"},
    {"route"},
    {"best_of"},
    {"n_predict"},
    {"n_cmpl"},
    {"max_new_tokens"},
    // With these, a proxy behind the gateway would call another server.
    {"api_base"},
    {"base_url"},
    {"api_key"},
});

bool asks_for_nothing(JsonView value, std::string_view harmless_value) {
  for (const JsonView item : value) {
    if (harmless_value.empty() || !item.is(harmless_value)) {
      return false;
    }
  }
  return value.is_array() || value.is_null() || value.is_false();
}

bool may_pass(JsonView option) {
  const std::string_view key = option.key();
  // Servers written in Go match keys whatever their case, and would read "MODEL" as `model`.
  const bool is_plain = std::ranges::none_of(
      key, [](unsigned char byte) { return (byte >= 'A' && byte <= 'Z') || byte >= 0x80; });
  const auto guarded = std::ranges::find(kGuardedOptions, key, &GuardedOption::key);
  if (guarded != kGuardedOptions.end()) {
    return asks_for_nothing(option, guarded->harmless_value);
  }
  return is_plain &&
         (!key.starts_with("previous_") || key == "previous_response_id" || option.is_null());
}

bool is_flag(JsonView value) { return value.is_null() || value.is_true() || value.is_false(); }

bool is_model_name(JsonView value) {
  return value.text_bytes() > 0 && value.text_bytes() <= kMaxModelNameBytes;
}

bool is_count_up_to(JsonView value, std::int64_t most) {
  const std::int64_t count = value.integer().value_or(0);
  return value.is_null() || (count >= 1 && count <= most);
}

// Anthropic's `fallbacks` holds objects or a word. That one is left out when the body is written.
bool read_models(JsonView root, chat::Request& outline) {
  outline.model = root["model"].text();
  for (const JsonView fallback : root["fallbacks"]) {
    if (!fallback.is_object()) {
      outline.fallbacks.push_back(fallback.text());
    }
    if (!fallback.is_object() && !is_model_name(fallback)) {
      return false;
    }
  }
  const JsonView list = root["fallbacks"];
  return is_model_name(root["model"]) && !outline.model.ends_with(":agent") &&
         outline.fallbacks.size() <= kMaxFallbackModels &&
         (list.is_null() || list.is_array() || list.is("default"));
}

bool read_output_limits(NativeRequest& request) {
  const JsonView root = request.root;
  const bool is_chat = request.dialect == Dialect::kChatCompletions;
  JsonView cap = root[request.dialect == Dialect::kResponses ? "max_output_tokens" : "max_tokens"];
  if (is_chat && root.has("max_completion_tokens") && is_count_up_to(cap, kMaxOutputCap)) {
    cap = root["max_completion_tokens"];
  }
  const JsonView choices = root["n"];
  if (!is_count_up_to(cap, kMaxOutputCap) ||
      !is_count_up_to(choices, is_chat ? kMaxChoiceCount : 1)) {
    return false;
  }
  request.outline.max_output_tokens = cap.integer();
  request.outline.choices = static_cast<int>(choices.integer().value_or(1));
  return true;
}

// The gateway checks an answer against its schema, so that is the one part that is parsed.
bool read_format(NativeRequest& request) {
  using Kind = chat::OutputFormat::Kind;
  const JsonView root = request.root;
  JsonView format = root["text"]["format"];
  JsonView details = format;
  if (request.dialect == Dialect::kChatCompletions) {
    format = root["response_format"];
    details = format["json_schema"];
  } else if (request.dialect == Dialect::kMessages) {
    format = details =
        root.has("output_format") ? root["output_format"] : root["output_config"]["format"];
  }
  chat::OutputFormat& read = request.outline.format;
  if (format["type"].is("json_object")) {
    read.kind = Kind::kJsonObject;
  } else if (format["type"].is("json_schema")) {
    read = {.kind = Kind::kJsonSchema,
            .name = details["name"].text(),
            .schema = Json::parse(details["schema"].raw(), kMaxSchemaValues).value_or(Json()),
            .strict = request.dialect == Dialect::kMessages || details["strict"].is_true()};
    return read.schema.is_object();
  }
  return true;
}

void read_tool_choice(JsonView choice, chat::Request& outline) {
  using Mode = chat::ToolChoice::Mode;
  JsonView word = choice.is_object() ? choice["type"] : choice;
  if (word.is("allowed_tools")) {
    word = (choice.has("allowed_tools") ? choice["allowed_tools"] : choice)["mode"];
  }
  if (word.is("none")) {
    outline.tool_choice.mode = Mode::kNone;
  } else if (!word.is_null() && !word.is("auto")) {
    outline.tool_choice.mode = Mode::kRequired;
  }
}

bool read_price_options(NativeRequest& request) {
  const JsonView root = request.root;
  const bool is_messages = request.dialect == Dialect::kMessages;
  const JsonView tier = root[is_messages ? "speed" : "service_tier"];
  if (!tier.is_null() && !tier.is_any({"auto", "default", "standard", "standard_only"})) {
    request.outline.service_tier = tier.text();
  }
  request.is_regional = root.has("inference_geo") && !root["inference_geo"].is("global");
  const JsonView context = root["context_management"];
  request.may_compact = root.has("compaction");
  for (const JsonView edit : context.is_array() ? context : context["edits"]) {
    request.may_compact = request.may_compact || !edit["type"].text().starts_with("clear_");
  }
  const JsonView mode = root["reasoning"]["mode"];
  const bool has_other_dialects_option =
      is_messages
          ? root.has("service_tier") && !root["service_tier"].is_any({"auto", "standard_only"})
          : request.is_regional || root.has("speed") || root.has("compaction");
  return !has_other_dialects_option && (mode.is_null() || mode.is("standard")) &&
         (tier.is_null() || tier.is_string());
}

bool has_turns(const NativeRequest& request) {
  const JsonView turns = request.turns();
  const bool is_responses = request.dialect == Dialect::kResponses;
  const JsonView previous = request.root["previous_response_id"];
  if (!previous.is_null() && (!is_responses || !previous.is_string())) {
    return false;
  }
  for (const JsonView turn : turns) {
    if (!turn.is_object() || (!is_responses && !turn["role"].is_string())) {
      return false;
    }
  }
  if (is_responses && (turns.is_string() || (turns.is_null() && previous.text_bytes() > 0))) {
    return true;
  }
  return turns.is_array() && (!turns.is_empty() || previous.text_bytes() > 0);
}

bool read_options(NativeRequest& request) {
  const JsonView root = request.root;
  for (const JsonView option : root) {
    if (!may_pass(option)) {
      return false;
    }
  }
  chat::Request& outline = request.outline;
  outline.stream = root["stream"].is_true();
  outline.store = !root["store"].is_false();
  outline.end_user = join(
      {root["user"].text(), root["safety_identifier"].text(), root["metadata"]["user_id"].text()},
      "\n");
  read_tool_choice(root["tool_choice"], outline);
  const JsonView stream_options = root["stream_options"];
  return is_flag(root["stream"]) && is_flag(root["store"]) &&
         (stream_options.is_null() || stream_options.is_object()) && read_models(root, outline) &&
         read_output_limits(request) && read_format(request) && read_price_options(request) &&
         has_turns(request);
}

void read_headers(const HeaderReader& header, NativeRequest& request) {
  if (request.dialect == Dialect::kMessages) {
    const std::string_view version = trim(header("anthropic-version"));
    request.headers.push_back(version.empty() ? std::string(providers::kAnthropicVersionHeader)
                                              : "anthropic-version: " + percent_encode(version));
    for (const std::string_view entry : split(header("anthropic-beta"), ',')) {
      if (const std::string_view beta = trim(entry); !beta.empty()) {
        request.betas.push_back(percent_encode(beta));
      }
    }
    return;
  }
  for (const std::string_view name : kOpenAiHeaders) {
    if (const std::string_view value = header(name); !value.empty()) {
      request.headers.push_back(fmt::format("{}: {}", name, percent_encode(value, "=,; ")));
    }
  }
}

// One limit bounds all of OpenAI's tools, so each may use the whole of it.
void share_tool_limit(chat::HostedTools& hosted) {
  if (hosted.web_search && hosted.image_generation) {
    hosted.image_generation->max_uses = hosted.web_search->max_uses;
  }
}

}  // namespace

Result<NativeRequest> NativeRequest::scan(Dialect dialect, std::string body,
                                          const HeaderReader& header) {
  std::optional<std::string> mended = mend_lone_surrogates(body);
  NativeRequest request{.dialect = dialect, .body = mended ? std::move(*mended) : std::move(body)};
  const Result<JsonView> root = request.index.read(request.body, JsonIndex::Source::kRequest);
  if (!root && root.error().reason == kDuplicateKey) {
    return Failure(root.error());
  }
  request.root = root.value_or(JsonView());
  if (request.root["prompt_cache_options"].has("ttl") &&
      !request.root["prompt_cache_options"]["ttl"].is("30m")) {
    return invalid_field("prompt_cache_options.ttl",
                         "must be 30m: Sandgate has no price for a longer one");
  }
  request.needs_translation = !root || !read_options(request) ||
                              !scan_tools(request.root["tools"], request) || !scan_prompt(request);
  if (!request.client_tools.empty() || request.root.has("functions")) {
    request.outline.tools.emplace_back();
  }
  share_tool_limit(request.outline.hosted);
  read_headers(header, request);
  return request;
}

JsonView file_holder_of(JsonView block) {
  const JsonView type = block["type"];
  if (type.is_any({"image", "document"})) {
    return block["source"];
  }
  return type.is_any({"input_image", "input_file"}) ? block
         : type.is("file")                          ? block["file"]
                                                    : JsonView();
}

bool is_item_reference(JsonView item) {
  return item["type"].is("item_reference") ||
         (item.has("id") && !item.has("type") && !item.has("role"));
}

bool is_item_stub(JsonView item) {
  const JsonView type = item["type"];
  return (type.is_any({"reasoning", "compaction"}) && item["encrypted_content"].text_bytes() == 0 &&
          item["content"].is_empty()) ||
         (type.is("image_generation_call") && item["result"].text_bytes() == 0);
}

}  // namespace sandgate::forwarding

// A neutral request for a model's answer, or for embeddings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/pricing.h"
#include "gateway/chat/hosted_tools.h"
#include "gateway/chat/message.h"

namespace sandgate::chat {

// A tool of one of the account's MCP servers, which the agent loop calls itself.
struct RemoteTool {
  std::string server;
  std::string name;
  bool is_read_only = false;
};

// Those of a server's tools that a request wants.
struct ToolServerChoice {
  std::string server;
  std::vector<std::string> tools;
};

// Every tool has a function's name and parameters, so that any model can be offered it.
struct Tool {
  std::string name;
  std::string description;
  Json parameters;  // JSON Schema; null for none.
  std::optional<bool> strict;
  CacheMark cache = CacheMark::kNone;
  Json input_examples;    // A list of arguments.
  bool deferred = false;  // Hidden until HostedTools::tool_search finds it.
  // OpenAI's custom tool: its only argument, `input`, is free text, perhaps in a grammar.
  bool is_freeform = false;
  Json grammar;  // {"syntax": "lark" or "regex", "definition": ...}
  // A tool that its vendor's models were trained on, such as bash_20250124: the origin is
  // "anthropic" or "openai", and the data is the definition as the client wrote it.
  ProviderState native;
  std::optional<RemoteTool> remote;
};

struct ToolChoice {
  enum class Mode : std::uint8_t { kAuto, kNone, kRequired, kNamed };
  Mode mode = Mode::kAuto;
  std::string name;
  std::optional<HostedKind> hosted;  // With kNamed, in place of a name.
};

struct OutputFormat {
  enum class Kind : std::uint8_t { kText, kJsonObject, kJsonSchema };
  Kind kind = Kind::kText;
  std::string name;
  Json schema;
  std::optional<bool> strict;
};

// With nothing set, the model's default holds. Adapters convert between effort and budget.
struct ReasoningOptions {
  // Whether an effort turns thinking on. Anthropic's does not: it also governs a plain answer.
  enum class Switch : std::uint8_t { kByEffort, kModelDefault, kOff };
  std::string effort;  // none, minimal, low, medium, high, xhigh or max.
  std::optional<std::int64_t> budget_tokens;
  bool adaptive = false;   // On, at a depth that the model chooses.
  bool want_text = false;  // The client asked to see the reasoning or its summary.
  Switch thinking = Switch::kByEffort;
  bool text_is_optional = false;  // It is not asked for where that could fail the request.
  std::string routed_effort;      // The router's, for a model that thinks by default.

  [[nodiscard]] bool is_left_open() const {
    return effort.empty() && !budget_tokens && !adaptive && thinking != Switch::kOff;
  }
};

// An adapter drops what its model does not take, and names it in WireRequest::dropped.
struct Tuning {
  std::optional<double> temperature;
  std::optional<double> top_p;
  std::optional<std::int64_t> top_k;
  std::optional<double> frequency_penalty;
  std::optional<double> presence_penalty;
  std::optional<std::int64_t> seed;
  Json logit_bias;
  bool logprobs = false;
  std::optional<std::int64_t> top_logprobs;
  std::string verbosity;
  std::string prompt_cache_key;
};

constexpr std::string_view kSealedTurnPrefix = "sandgate-turn-v1.";

struct Request {
  std::string model;                   // As the client wrote it, with any ":agent".
  std::vector<std::string> fallbacks;  // Models that may stand in for a named one.
  std::vector<Message> messages;
  std::vector<Tool> tools;  // The client's own functions.
  HostedTools hosted;
  std::vector<ToolServerChoice> tool_servers;
  ToolChoice tool_choice;
  std::optional<bool> parallel_tool_calls;
  OutputFormat format;
  ReasoningOptions reasoning;
  Tuning tuning;
  std::vector<std::string> stop;
  // Always set by the time that an adapter sees the request: the hold depends on it.
  std::optional<std::int64_t> max_output_tokens;
  int choices = 1;
  bool stream = false;
  CacheMark cache_whole_prompt = CacheMark::kNone;
  std::string service_tier;  // "flex" or "priority"; empty for the standard one.

  bool code_interpreter = false;
  std::string workspace;  // Empty when none is named: the conversation then has its own.
  SandboxOptions sandbox;
  std::optional<NanoCredits> max_cost;

  std::string end_user;  // The client's name for the person behind the request, if it gave one.
  bool store = true;     // False: the turn is not kept, but sealed for the client to carry.
  std::vector<std::string> sealed_turns;  // Those that came back, each with kSealedTurnPrefix.
};

struct EmbeddingRequest {
  std::string model;
  std::vector<std::string> texts;  // Either these or `token_lists`.
  std::vector<std::vector<std::int64_t>> token_lists;
  std::optional<std::int64_t> dimensions;
  std::optional<NanoCredits> max_cost;
};

}  // namespace sandgate::chat

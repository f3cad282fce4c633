// The inbound APIs' requests, as pure functions from a body to the neutral types. Every error is
// kInvalid and names the field.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/chat/request.h"

namespace sandgate::api {

// Every model is offered plain functions. This is what one of them is to an OpenAI client.
struct ClientTool {
  enum class Form : std::uint8_t {
    kFunction,
    kCustom,  // It takes free text, which the function has as its one argument.
    kShell,
    kLocalShell,
    kApplyPatch,
    kToolSearch,
  };
  std::string name;
  std::string space;  // Its namespace; may be empty.
  Form form = Form::kFunction;
  Json definition;  // As the client wrote it, if a tool search can find it.
};
using ClientTools = std::map<std::string, ClientTool>;  // By the name of the function.

struct ParsedChat {
  chat::Request request;
  std::vector<std::string> dropped;  // Fields that were accepted but have no effect.
  ClientTools client_tools;
  bool usage_chunk = false;     // Chat Completions: stream_options.include_usage.
  bool search_sources = false;  // Responses: `include` asks for a search's addresses.
  bool search_results = false;  // Likewise for their titles and snippets.
  bool code_outputs = false;    // Likewise for the content of the pictures that code makes.
};

// The request's messages are still to be assembled: instructions, earlier turns, then `input`.
struct ParsedResponses : ParsedChat {
  std::string instructions;
  std::vector<chat::Message> input;
  std::string previous_response_id;
  bool asks_for_compaction = false;  // Its input has a `compaction_trigger`.
};

struct ParsedEmbeddings {
  chat::EmbeddingRequest request;
  std::vector<std::string> dropped;
  bool base64 = false;
};

enum class MessagesUse : std::uint8_t { kAnswer, kCountTokens };

// `workspace` is the one that the header names, if any. The body's own field beats it.
Result<ParsedChat> parse_chat_completions(const Json& body, std::string_view workspace = {});
Result<ParsedResponses> parse_responses(const Json& body, std::string_view workspace = {});
Result<ParsedChat> parse_messages(const Json& body, MessagesUse use = MessagesUse::kAnswer,
                                  std::string_view workspace = {});
Result<ParsedEmbeddings> parse_embeddings(const Json& body);

// Names the entries of an anthropic-beta header as dropped, for a request that is translated.
void drop_betas(std::string_view header, std::vector<std::string>& dropped);

// The id of a Responses output item holds that of its response. Empty for an id of another form.
std::string response_id_of_item(std::string_view item_id);

// Each tool call must be answered once, before the conversation goes on.
Status check_tool_results(const std::vector<chat::Message>& messages, std::string_view field);

// Messages clients need a signature on every thinking block, search result and citation. This one
// stands on those that Anthropic did not sign, and is never passed on.
constexpr std::string_view kUnsignedThinking = "sandgate-unsigned-v1";
// Begins the id of a `server_tool_use` block that shows work which Anthropic did not do.
constexpr std::string_view kForeignServerToolPrefix = "srvtoolu_sandgate_";
// A Messages tool call's `input` must be an object. This member holds arguments that are none.
constexpr std::string_view kBrokenArguments = "INVALID_JSON";

}  // namespace sandgate::api

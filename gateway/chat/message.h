// Neutral messages. Dialects and provider adapters translate to and from these, and nothing else
// in the program knows a vendor's JSON.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/json.h"

namespace sandgate::chat {

// Tool results are parts of a user message, ahead of its other parts.
enum class Role : std::uint8_t { kSystem, kUser, kAssistant };

// The source of a passage in an answer: a web page, or else a document of the request.
struct Citation {
  std::size_t begin = 0;  // The passage, in bytes of its Text part.
  std::size_t end = 0;
  std::string url;  // Empty for a document.
  std::string title;
  std::string quote;  // The source's own words, where the provider gives them.
  Json native;        // Anthropic's citation as it came, which only Anthropic can check.
};

// What a client says about a document that it attaches.
struct DocumentInfo {
  std::string title;
  std::string context;
  std::string source;  // Set for a search result that the client found: its address.
  bool citations = false;
  bool operator==(const DocumentInfo&) const = default;
};

struct Text {
  std::string text;
  std::vector<Citation> citations;
  std::optional<DocumentInfo> document;  // Set where the text is an attached document.
};

struct Media {
  enum class Kind : std::uint8_t { kImage, kDocument, kAudio };
  Kind kind = Kind::kImage;
  std::string mime;    // May be empty with a URL.
  std::string base64;  // Either this or `url` is set.
  std::string url;     // Passed to the provider; the gateway never fetches it.
  std::string filename;
  std::string detail;  // OpenAI's "low", "high" or "auto".
  DocumentInfo document;
  std::string file_id;  // From /v1/files. It is replaced by `base64` before the pipeline.
};

struct Reasoning {
  std::string text;  // Empty when the provider hides it.
};

struct Refusal {
  std::string text;
};

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // JSON text as the model wrote it, so possibly broken.
};

struct ToolResult {
  std::string call_id;
  std::string text;
  std::vector<Media> media;
  bool is_error = false;
};

enum class HostedKind : std::uint8_t { kWebSearch, kWebFetch, kImageGeneration, kToolSearch };

// A use of a tool that the provider runs. It is part of the assistant's message, and so is its
// result. That follows in the same message, or opens the next answer if the turn was interrupted.
struct HostedCall {
  HostedKind kind = HostedKind::kWebSearch;
  std::string id;                    // Never empty.
  std::vector<std::string> queries;  // Of a search; for an image, its prompt if that is known.
  std::string url;                   // Of a fetch.
};

struct WebPage {
  std::string url;
  std::string title;
  std::string text;  // A snippet, or a fetched page. Most providers hide a search's.
  std::string age;   // In the provider's words.
};

struct HostedResult {
  HostedKind kind = HostedKind::kWebSearch;
  std::string call_id;
  std::vector<WebPage> pages;
  std::vector<Media> media;             // A generated image, or a fetched PDF.
  std::vector<std::string> tool_names;  // Those that a tool search found.
  std::string error;                    // Such as "max_uses_exceeded" or "unavailable".
};

// What a provider needs back to go on with its reasoning: a signature, an encrypted block. Only
// the adapter named by `origin` reads `data`; the others leave it out. For the origin "anthropic"
// it is {"signature": ...} or {"redacted": ...}, which Messages clients also carry themselves.
// On a hosted call or result it is {"block": the vendor's own block or item}.
struct ProviderState {
  std::string origin;  // Empty when there is no state.
  Json data;
};

enum class CacheMark : std::uint8_t { kNone, kShort, kOneHour };

struct Part {
  std::variant<Text, Media, Reasoning, Refusal, ToolCall, ToolResult, HostedCall, HostedResult>
      content;
  ProviderState state;
  CacheMark cache = CacheMark::kNone;  // Cache the prompt up to and including this part.

  template <typename Content>
  [[nodiscard]] const Content* as() const {
    return std::get_if<Content>(&content);
  }
};

// A call of the sandbox, as the blocks or items of a vendor's code tool show it.
struct ShownRun {
  ToolCall call;
  std::string output;
};

// What a client's copy of an answer shows of the reply that it came in. No provider gets it.
struct AnswerSource {
  std::string id;         // Of a response, or of the answer's first execution.
  std::string workspace;  // Where its code ran.
  std::vector<ShownRun> runs;
};

struct Message {
  Role role = Role::kUser;
  std::vector<Part> parts;
  std::string name;  // The participant's name, where the client gave one.
  AnswerSource source;
};

Message text_message(Role role, std::string text);
// The Text parts, joined with nothing between them.
std::string text_of(const Message& message);
// Empty if no user has written any.
std::string_view first_user_text(const std::vector<Message>& messages);
std::vector<const ToolCall*> tool_calls_of(const Message& message);

// The stored form. Released data must stay readable, so only ever add to it.
Json to_stored(const std::vector<Message>& messages);
std::vector<Message> messages_from_stored(const Json& stored);

}  // namespace sandgate::chat

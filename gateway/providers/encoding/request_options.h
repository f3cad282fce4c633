// A request's options, fitted to what its model takes. Shared by the encoders.
#pragma once

#include <string>
#include <vector>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

// kInvalid: "The model X does not support `feature`."
Failure unsupported(const router::Model& model, std::string_view feature, std::string field);
Failure unsupported_prefill(const router::Model& model);

// The names in Parameters of the hosted tools' options.
constexpr std::string_view kSearchBound = "web_search.max_uses";
constexpr std::string_view kSearchLocation = "web_search.user_location";
constexpr std::string_view kSearchContextSize = "web_search.search_context_size";
constexpr std::string_view kSearchIsLive = "web_search.external_web_access";
constexpr std::string_view kFetchTokens = "web_fetch.max_content_tokens";
constexpr std::string_view kImageOptionPrefix = "image_generation.";

// The optional parameters of a request. Whatever an encoder does not send is reported as dropped,
// so none can be lost in silence.
class Parameters {
 public:
  explicit Parameters(const chat::Request& request);

  [[nodiscard]] bool has(std::string_view name) const { return unsent_.has(name); }
  // Null if the request does not have it.
  Json take(std::string_view name);
  // Moves it to `target`, under `wire_name` if one is given.
  void send(std::string_view name, Json& target, std::string_view wire_name = {});
  void drop(std::string_view name) { unsent_.set(name, true); }
  [[nodiscard]] std::vector<std::string> dropped() const;

 private:
  void note_hosted_options(const chat::HostedTools& tools);

  Json unsent_ = Json::object();
};

// How the model is to reason.
struct Thinking {
  enum class Order : std::uint8_t { kNone, kOff, kOn };
  Order order = Order::kNone;  // With kNone, the model's default holds.
  bool is_on = false;          // Whether by order or by default.
  bool is_shown = false;
  std::string effort;  // One that the model takes; empty for its default.
};

// Reports "reasoning" as dropped where the model cannot start, or cannot stop, as it was told.
Thinking plan_thinking(const chat::Request& request, const router::Model& model,
                       Parameters& parameters);
// An effort that plan_thinking() dropped, for a model that takes one without thinking. Else empty.
std::string take_answer_effort(const chat::Request& request, const router::Model& model,
                               Parameters& parameters);
// For a request that is not possible while the model thinks.
void cancel_thinking(Thinking& thinking, Parameters& parameters);
// Within the model's range, and below the output cap if the range allows that.
std::int64_t thinking_budget(const chat::Request& request, const router::Model& model);

// The request's, or the model's own limit if that is lower.
std::int64_t output_cap(const chat::Request& request, const router::Model& model);

// Up to `most` of the stop sequences. The decoder applies all of them in any case.
Json stop_sequences(const chat::Request& request, std::size_t most);

bool forces_tool(const chat::Request& request);

// "web_search", "web_fetch", "image_generation" or "tool_search".
std::string_view name_of(chat::HostedKind kind);

// Null for a part that is no document.
const chat::DocumentInfo* document_of(const chat::Part& part);
bool asks_for_citations(const chat::Request& request);

// With the examples of its input, for providers that have no place for them.
std::string description_of(const chat::Tool& tool);

// Each leaves out an empty value.
void set_if_given(Json& object, std::string_view key, const std::string& text);
void set_if_given(Json& object, std::string_view key, const std::vector<std::string>& texts);

// Asks in words for the JSON that the provider cannot be told to enforce.
std::string json_instruction(const chat::OutputFormat& format, Parameters& parameters);

// A letter, a digit, `_` or `-`.
bool is_name_letter(char letter);
// The name under which a tool is sent; changed only if the provider would refuse it.
std::string wire_tool_name(ToolNameRules rules, const std::string& name);

// These three are the same for Anthropic and for Chat Completions.
constexpr std::size_t kMaxCacheMarks = 4;
Json cache_control(chat::CacheMark mark);
Json text_block(std::string_view text);

}  // namespace sandgate::providers

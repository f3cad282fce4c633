// The adapter for servers that speak OpenAI's formats: Chat Completions, Responses and embeddings.
// A vendor derives from it, states its ServerRules, and overrides the steps in which it differs.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "gateway/providers/adapter.h"
#include "gateway/providers/encoding/history.h"
#include "gateway/providers/encoding/media.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {

class AnswerWriter;

constexpr ToolNameRules kOpenAiFormatToolNames{.max_length = 64};

// Which schemas a server can be told to enforce. A closed schema has no optional or further
// properties in any object.
enum class StrictSchemas : std::uint8_t { kNone, kClosedOnly, kAny };
enum class Documents : std::uint8_t { kNone, kInline, kInlineOrLinked };
// Packed floats in base64 are a quarter of the size of a list, but few servers offer them.
enum class Vectors : std::uint8_t { kNone, kListed, kPacked };

// What a server takes and writes for one model.
struct ServerRules {
  // Tuning parameters that are reported as dropped instead of being sent.
  std::span<const std::string_view> refused_parameters;
  StrictSchemas strict_schemas = StrictSchemas::kClosedOnly;
  Documents documents = Documents::kInline;
  Vectors vectors = Vectors::kListed;
  HostedSupport hosted_tools;

  bool gives_several_choices = false;
  bool needs_max_completion_tokens = false;  // Its name for max_tokens.
  bool needs_plain_call_ids = false;         // See History::Rules.
  bool needs_one_system_message = false;     // As many open models' templates do.
  bool thinking_fixes_sampling = false;      // No temperature and the like while the model thinks.
  bool takes_top_p_with_temperature = true;
  bool takes_lists_of_text = false;     // Otherwise the texts of a message are joined.
  bool takes_null_content = false;      // Otherwise an answer without text has an empty string.
  bool takes_broken_arguments = false;  // Most parse earlier calls again, and refuse bad JSON.

  bool writes_think_tags = false;    // Reasoning may come as <think>...</think> in the text.
  bool has_unlisted_tokens = false;  // See UsageCounters::add_unlisted().
};

constexpr std::size_t kMostOpenAiChatTools = 128;  // Its Responses API takes more.

// A Chat Completions request while it is written.
struct ChatDraft {
  const chat::Request& request;
  const router::Model& model;
  Parameters& parameters;
  Thinking& thinking;
  Json& body;
};

// Watches one choice of a Chat Completions reply, and gives the answer the state that the server
// will want back with it. This base keeps nothing.
class ReasoningKeeper {
 public:
  virtual ~ReasoningKeeper() = default;
  // After a piece of reasoning text, which came in `field`, was written to the answer.
  virtual void on_text(std::string_view /*field*/, AnswerWriter& /*answer*/) {}
  // For each message or delta. False when it holds too many pieces.
  virtual bool on_message(const Json& /*message*/) { return true; }
  virtual void on_end(AnswerWriter& /*answer*/) {}
  [[nodiscard]] virtual std::size_t held_bytes() const { return 0; }
};

// What a reader remembers of the model, since it may outlive the catalogue's entry.
struct ReplySource {
  std::string provider;
  std::string family;
};

class OpenAiFormatAdapter : public Adapter {
 public:
  [[nodiscard]] virtual ServerRules rules(const router::Model& model) const = 0;
  [[nodiscard]] virtual bool uses_responses(const chat::Request& /*request*/,
                                            const router::Model& /*model*/) const {
    return false;
  }

  // Adds the server's own fields to a request for Chat Completions or for embeddings.
  virtual void add_own_fields(const router::Model& /*model*/, Json& /*body*/) const {}
  // Tells the model how to think, and may cancel thinking. This one writes `reasoning_effort`.
  virtual void write_thinking(const ChatDraft& draft) const;
  // Adds to an earlier answer's message what the server's ReasoningKeeper kept of it.
  virtual void restore_reasoning(const ChatDraft& /*draft*/, const Turn& /*turn*/,
                                 Json& /*message*/) const {}
  // The last step, when the body is otherwise complete.
  virtual void finish_request(const ChatDraft& /*draft*/) const {}

  [[nodiscard]] virtual std::unique_ptr<ReasoningKeeper> make_reasoning_keeper(
      const ReplySource& /*source*/) const {
    return std::make_unique<ReasoningKeeper>();
  }
  // For a server whose `usage` object says what it charged.
  virtual void read_cost(const Json& /*usage*/, Metering& /*metering*/) const {}

 private:
  [[nodiscard]] ToolNameRules tool_name_rules() const final { return kOpenAiFormatToolNames; }
  [[nodiscard]] HostedSupport hosted_support(const router::Model& model) const final {
    return rules(model).hosted_tools;
  }
  [[nodiscard]] Result<WireRequest> write_request(const chat::Request& request,
                                                  const router::Model& model) const final;
  [[nodiscard]] std::unique_ptr<ReplyReader> make_reader(const router::Model& model,
                                                         std::size_t max_held_bytes) const final;
  [[nodiscard]] bool gives_several_choices(const chat::Request& request,
                                           const router::Model& model) const final;
  [[nodiscard]] Result<WireRequest> encode_embeddings(const chat::EmbeddingRequest& request,
                                                      const router::Model& model) const final;
  [[nodiscard]] Embeddings read_embeddings(const Json& reply) const final;
};

}  // namespace sandgate::providers

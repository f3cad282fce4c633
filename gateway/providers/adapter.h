// A provider's wire format. Translation only: no sockets, clocks, keys or retries, so a test is a
// fixture in and a value out.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "gateway/chat/delta.h"
#include "gateway/chat/request.h"
#include "router/model.h"

namespace sandgate::providers {

// What the provider says that a call used.
struct Metering {
  TokenUsage usage;
  bool has_input = false;  // The input counts are the provider's, though perhaps provisional.
  bool is_final = false;   // So is the output count, and it covers the whole answer.
  // What the provider bills, before markup, where the tokens do not decide that: a reseller's own
  // charge, or 0 for a refusal that is not billed.
  std::optional<NanoCredits> reported_cost;
};

struct ProviderFault {
  enum class Kind : std::uint8_t {
    kBadRequest,      // The caller's fault; the message may be relayed.
    kContextTooLong,  // Likewise, but another model may take it.
    kUnknownModel,
    kBadKey,   // The operator's fault. The caller gets nothing of the provider's text.
    kNoQuota,  // Likewise; waiting does not help.
    kRateLimited,
    kTransient,  // Overload, 5xx, a broken connection, a reply that makes no sense.
    kTimeout,
  };
  Kind kind = Kind::kTransient;
  std::string message;
  Millis retry_after = 0;  // Where the body names a delay.
  // The provider worked, and the model's answer ended in failure. A prompt can cause that, so it
  // says nothing about the provider's health.
  bool is_failed_answer = false;
  std::string_view advice;  // For the operator: which setting would mend it. A literal.
  std::string own_words;    // The provider's, which can tell of the operator's account.
};

template <typename T>
using Decoded = std::expected<T, ProviderFault>;

// Decodes one 2xx reply, streamed or not, from bytes split anywhere.
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Appends to `deltas`, which stay valid even if it then fails. A keep-alive yields none.
  virtual Decoded<void> feed(std::string_view bytes, std::vector<chat::Delta>& deltas) = 0;
  // At the end of the body; only here are Finish deltas made. Fails if the answer was cut off.
  virtual Decoded<void> finish(std::vector<chat::Delta>& deltas) = 0;
  // Valid at any point, also after a failure.
  [[nodiscard]] virtual Metering metering() const = 0;
};

struct WireRequest {
  std::string path;                  // Added to the base URL, as the vendor's SDK takes that.
  std::vector<std::string> headers;  // "Name: value", without the key and the content type.
  std::string body;
  std::vector<std::string> dropped;  // What was left out of the request.
  std::string content_type = "application/json";
};

struct Embeddings {
  std::vector<std::vector<float>> vectors;
  Metering metering;
};

// The reason of an error that says what a model cannot take.
constexpr std::string_view kUnsupportedFeature = "unsupported_feature";

// The names that a provider takes for tools. They are always of letters, digits, `_` and `-`.
struct ToolNameRules {
  std::size_t max_length = 64;
  bool starts_with_letter = false;  // Or with `_`.
};

// What a wire format can say about hosted tools. The model's capabilities narrow it.
struct HostedSupport {
  bool web_search = false;
  bool web_fetch = false;
  bool fetches_by_search = false;  // Opening pages is part of its search tool.
  bool image_generation = false;
  bool tool_search = false;
  bool allowed_domains = false;
  bool blocked_domains = false;
  bool can_be_forced = false;  // A tool_choice can name one of them.
};

class ReplyReader;

// Stateless, and safe to share between threads. The public functions do what is the same for all
// vendors, and a vendor's folder overrides the private steps.
class Adapter {
 public:
  virtual ~Adapter() = default;

  // Refuses, as encode() would, the options, tools and media that the model cannot take. Cheap
  // enough to ask for every candidate of `auto`.
  [[nodiscard]] Status check_options(const chat::Request& request,
                                     const router::Model& model) const;
  // Refuses also what encode() would leave out or only ask for, such as a web search or a forced
  // tool. `auto` prefers the models that pass.
  [[nodiscard]] Status check_full_service(const chat::Request& request,
                                          const router::Model& model) const;
  // Deterministic, and append-only in the history. Never sends a higher output cap than the
  // request's. Fails with kInvalid, naming the feature, rather than drop what it cannot express.
  [[nodiscard]] Result<WireRequest> encode(const chat::Request& request,
                                           const router::Model& model) const;
  // The decoder tells a stream from a whole body by its bytes, and refuses an event or a body
  // above `max_event_bytes`. It keeps no reference to its arguments.
  [[nodiscard]] std::unique_ptr<Decoder> make_decoder(const chat::Request& request,
                                                      const router::Model& model,
                                                      std::size_t max_event_bytes) const;
  [[nodiscard]] virtual ProviderFault decode_error(int http_status, std::string_view body) const;

  // Refuses the request, unless the vendor overrides it.
  [[nodiscard]] virtual Result<WireRequest> encode_embeddings(const chat::EmbeddingRequest& request,
                                                              const router::Model& model) const;
  [[nodiscard]] Decoded<Embeddings> decode_embeddings(std::string_view body) const;
  // A request with more texts is sent in several calls.
  [[nodiscard]] virtual std::ptrdiff_t max_embedding_texts() const {
    return std::numeric_limits<std::ptrdiff_t>::max();
  }

 private:
  // The request has passed check_options().
  [[nodiscard]] virtual Result<WireRequest> write_request(const chat::Request& request,
                                                          const router::Model& model) const = 0;
  [[nodiscard]] virtual std::unique_ptr<ReplyReader> make_reader(
      const router::Model& model, std::size_t max_held_bytes) const = 0;
  // The reply is JSON and reports no error. A vector that cannot be read is left empty.
  [[nodiscard]] virtual Embeddings read_embeddings(const Json& /*reply*/) const { return {}; }

  [[nodiscard]] virtual ToolNameRules tool_name_rules() const { return {}; }
  [[nodiscard]] virtual HostedSupport hosted_support(const router::Model& /*model*/) const {
    return {};
  }
  [[nodiscard]] virtual bool gives_several_choices(const chat::Request& /*request*/,
                                                   const router::Model& /*model*/) const {
    return false;
  }
  // Whether a conversation may end with an assistant message, for the model to continue.
  [[nodiscard]] virtual bool takes_prefill(const router::Model& model) const {
    return !model.quirks.no_prefill;
  }
};

}  // namespace sandgate::providers

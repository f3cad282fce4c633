// Calls to providers: connections, keys, deadlines, retries and the circuit breaker. It serves one
// model at a time; the pipeline moves on to fallbacks, because each needs its own hold.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/providers/adapter.h"
#include "gateway/providers/calls/relay.h"

namespace sandgate::upstream {

// Called on the thread that made the call.
class CallListener {
 public:
  virtual ~CallListener() = default;
  // Once, before anything is sent. An error ends the call, and another model may take it.
  virtual Status on_encoded(const std::vector<std::string>& dropped_parameters) = 0;
  // Once, just before the first delta. From here on the call is not retried.
  virtual void on_first_output(const std::vector<std::string>& dropped_parameters) = 0;
  virtual void on_delta(chat::Delta delta) = 0;
  // Asked several times a second during an attempt; less often while the provider is silent and
  // thousands of calls are open. True ends the call with kCancelled.
  virtual bool should_stop() = 0;
  // Asked between attempts, and as often. False ends the call with kCancelled.
  virtual bool wants_another_attempt() = 0;
};

struct CallReport {
  Status status;      // Safe to show to the client.
  bool sent = false;  // The last attempt reached the provider and was not refused.
  // It failed before any output, for a cause that another model may not share.
  bool another_model_may_help = false;
  providers::Metering metering;  // Of the last attempt.
  bool is_billed = false;        // It failed, but only after the model had done its work.
  // The provider's own words, if it found fault with the request or the model.
  std::optional<Refusal> refusal;
};

struct EmbeddingReport {
  Status status;
  providers::Embeddings done;  // After a failure, the batches that the provider had served.
};

// Thread-safe.
class Upstream {
 public:
  virtual ~Upstream() = default;

  // Cheap enough to ask for every candidate of every request.
  [[nodiscard]] virtual bool is_configured(std::string_view provider) const = 0;
  // False while the circuit is open for this model and account, or every key rests after being
  // refused. Without an account, a circuit that is open for any account counts.
  [[nodiscard]] virtual bool is_healthy(const router::Model& model,
                                        const std::string& account_id = {}) const = 0;
  // See Adapter::check_options().
  [[nodiscard]] virtual Status check_options(const chat::Request& request,
                                             const router::Model& model) const = 0;
  // Null if there is no such provider.
  [[nodiscard]] virtual const providers::Adapter* adapter_of(const router::Model& model) const = 0;

  virtual CallReport call(const chat::Request& request, const router::Model& model,
                          const std::string& account_id, CallListener& listener) = 0;
  // Leaves the report's metering empty, since only the listener understands the reply.
  virtual CallReport relay(const RelayCall& call, const router::Model& model,
                           const std::string& account_id, RelayListener& listener) = 0;
  virtual EmbeddingReport embed(const chat::EmbeddingRequest& request, const router::Model& model,
                                const std::string& account_id) = 0;
};

}  // namespace sandgate::upstream

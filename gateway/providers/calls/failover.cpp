#include "gateway/providers/calls/failover.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <iterator>
#include <utility>

#include "common/crypto.h"
#include "common/log.h"
#include "gateway/providers/calls/attempt.h"
#include "gateway/providers/calls/retry_plan.h"
#include "gateway/providers/clouds/cloud.h"

namespace sandgate::upstream {
namespace {

using Blame = Setback::Blame;
using providers::Decoded;

constexpr std::size_t kMaxEventBytes = 32 * kMiB;
constexpr std::size_t kAffinityBytes = 512;

// A receiver that can begin again with each attempt.
class Answer : public Receiver {
 public:
  // `on_output` is called at most once, when the provider has shown that it works.
  virtual void restart(std::function<void()> on_output) = 0;
  // Once some of it has gone on, no other attempt can take its place.
  [[nodiscard]] virtual bool has_begun() const = 0;
  virtual bool wants_another_attempt() = 0;
};

class ChatAnswer final : public Answer {
 public:
  using DecoderMaker = std::function<std::unique_ptr<providers::Decoder>()>;

  ChatAnswer(DecoderMaker make_decoder, const std::vector<std::string>& dropped,
             CallListener& listener)
      : make_decoder_(std::move(make_decoder)), dropped_(dropped), listener_(listener) {}

  void restart(std::function<void()> on_output) override {
    on_output_ = std::move(on_output);
    decoder_ = make_decoder_();
    deltas_.clear();
  }
  Decoded<bool> receive(std::string_view bytes) override {
    Decoded<void> fed = decoder_->feed(bytes, deltas_);
    const bool had_output = deliver();
    return fed ? Decoded<bool>(had_output) : std::unexpected(std::move(fed.error()));
  }
  Decoded<void> finish() override {
    Decoded<void> finished = decoder_->finish(deltas_);
    deliver();
    return finished;
  }
  bool should_stop() override { return listener_.should_stop(); }
  bool wants_another_attempt() override { return listener_.wants_another_attempt(); }
  [[nodiscard]] bool has_begun() const override { return has_begun_; }

  [[nodiscard]] providers::Metering metering() const {
    return decoder_ ? decoder_->metering() : providers::Metering{};
  }

 private:
  // A text that is opened and still empty is no reason to give up retries and fallbacks.
  static bool is_blank(const chat::Delta& delta) {
    const auto* text = delta.as<chat::TextDelta>();
    return text != nullptr && text->text.empty();
  }

  bool deliver() {
    if (!has_begun_) {
      if (std::all_of(deltas_.begin(), deltas_.end(), is_blank)) {
        return false;
      }
      has_begun_ = true;
      on_output_();
      listener_.on_first_output(dropped_);
    }
    const bool had_output = !deltas_.empty();
    for (chat::Delta& delta : deltas_) {
      listener_.on_delta(std::move(delta));
    }
    deltas_.clear();
    return had_output;
  }

  DecoderMaker make_decoder_;
  const std::vector<std::string>& dropped_;
  CallListener& listener_;
  std::function<void()> on_output_;
  std::unique_ptr<providers::Decoder> decoder_;
  std::vector<chat::Delta> deltas_;
  bool has_begun_ = false;
};

class EmbeddingAnswer final : public Answer {
 public:
  EmbeddingAnswer(const providers::Adapter& adapter, std::size_t inputs,
                  const std::function<bool()>& must_stop)
      : adapter_(adapter), inputs_(inputs), must_stop_(must_stop) {}

  void restart(std::function<void()> on_output) override {
    on_output_ = std::move(on_output);
    collected_.body.clear();
  }
  Decoded<bool> receive(std::string_view bytes) override { return collected_.receive(bytes); }
  Decoded<void> finish() override {
    Decoded<providers::Embeddings> decoded = adapter_.decode_embeddings(collected_.body);
    if (!decoded) {
      return std::unexpected(std::move(decoded.error()));
    }
    if (decoded->vectors.size() != inputs_) {
      return std::unexpected(providers::ProviderFault{
          .message = fmt::format("{} inputs gave {} vectors", inputs_, decoded->vectors.size())});
    }
    embeddings_ = std::move(*decoded);
    on_output_();
    return {};
  }
  bool should_stop() override { return must_stop_(); }
  bool wants_another_attempt() override { return !must_stop_(); }
  [[nodiscard]] bool has_begun() const override { return false; }

  providers::Embeddings take() { return std::move(embeddings_); }

 private:
  const providers::Adapter& adapter_;
  std::size_t inputs_;
  const std::function<bool()>& must_stop_;
  std::function<void()> on_output_;
  BodyReceiver collected_;
  providers::Embeddings embeddings_;
};

class RelayedAnswer final : public Answer {
 public:
  RelayedAnswer(RelayListener& listener, std::vector<std::string> dropped)
      : listener_(listener), dropped_(std::move(dropped)) {}

  void restart(std::function<void()> on_output) override { on_output_ = std::move(on_output); }
  void open(const ReplyHead& head) override {
    listener_.on_head({head.status, head.headers, dropped_});
  }
  Decoded<bool> receive(std::string_view bytes) override {
    Decoded<bool> had_output = listener_.on_bytes(bytes);
    if (had_output.value_or(false)) {
      note_output();
    }
    return had_output;
  }
  Decoded<void> finish() override {
    Decoded<void> finished = listener_.on_end();
    if (finished) {
      note_output();
    }
    return finished;
  }
  bool should_stop() override { return listener_.should_stop(); }
  bool wants_another_attempt() override { return listener_.wants_another_attempt(); }
  [[nodiscard]] bool has_begun() const override { return listener_.has_begun(); }

 private:
  void note_output() {
    if (on_output_) {
      std::exchange(on_output_, nullptr)();
    }
  }

  RelayListener& listener_;
  std::vector<std::string> dropped_;
  std::function<void()> on_output_;
};

std::size_t affinity_of(std::string_view text) {
  return std::hash<std::string_view>{}(text.substr(0, kAffinityBytes));
}

// A conversation keeps to one key, since prompt caches and some signatures belong to an account.
std::size_t affinity_of(const chat::Request& request) {
  for (const chat::Message& message : request.messages) {
    for (const chat::Part& part : message.parts) {
      const auto* text = part.as<chat::Text>();
      if (text != nullptr && message.role == chat::Role::kUser) {
        return affinity_of(text->text);
      }
    }
  }
  return 0;
}

Millis random_up_to(Millis most) {
  std::uint64_t number = 0;
  std::memcpy(&number, random_bytes(sizeof number).data(), sizeof number);
  return static_cast<Millis>(number % static_cast<std::uint64_t>(most + 1));
}

// False if the call should stop instead.
bool pause(Millis duration, Answer& answer) {
  const Millis end = steady_ms() + duration;
  while (answer.wants_another_attempt()) {
    const Millis left = end - steady_ms();
    if (left <= 0) {
      return true;
    }
    sleep_ms(std::min(left, kStopCheckInterval));
  }
  return false;
}

Failure not_configured(std::string_view provider) {
  return fail(Code::kUnavailable, fmt::format("The provider {} has no key.", provider),
              "provider_not_configured");
}

CallReport refused(Error error) {
  return {.status = Failure(std::move(error)), .another_model_may_help = true};
}

// The request in the form that the provider takes. Only a cloud's differs from the maker's.
Result<providers::WireRequest> address_to(const Provider& provider, providers::WireRequest request,
                                          const router::Model& model, bool is_stream) {
  const providers::Cloud* cloud = provider.settings().cloud.get();
  if (cloud == nullptr) {
    return request;
  }
  if (!cloud->offers(model)) {
    return fail(Code::kNotFound, fmt::format("The model {} has no deployment.", model.id),
                "model_not_found");
  }
  return cloud->address(std::move(request), model, is_stream);
}

struct Call {
  Provider& provider;
  const router::Model& model;
  const std::string& account_id;
  const providers::WireRequest& request;
  std::size_t affinity = 0;
  bool is_stream = false;
};

// The attempts of one call.
class Attempts {
 public:
  Attempts(http::Transport& transport, const Policy& policy, const Call& call, Answer& answer)
      : transport_(transport), policy_(policy), call_(call), answer_(answer) {}

  CallReport run() {
    if (Status admitted = call_.provider.admit(call_.model.id, call_.account_id); !admitted) {
      return refused(std::move(admitted.error()));
    }
    while (const CredentialPtr credential = call_.provider.pick_credential(call_.affinity)) {
      AttemptOutcome outcome = attempt(*credential);
      if (!outcome.setback) {
        return {.sent = true};
      }
      const CallState state = call_state();
      const NextStep next = plan_.after(std::move(*outcome.setback), state);
      const bool gives_up = next.kind == NextStep::Kind::kGiveUp;
      if (!gives_up && !pause(next.delay, answer_)) {
        return {.status = Failure(cancelled_setback().error)};
      }
      // The circuit may have opened since the last attempt began.
      if (gives_up || !call_.provider.admit(call_.model.id, call_.account_id)) {
        return {.status = Failure(with_retirement(next.setback.error)),
                .sent = outcome.was_accepted,
                .another_model_may_help = another_model_may_help(next.setback, state),
                .is_billed = next.setback.is_billed,
                .refusal = std::move(outcome.refusal)};
      }
    }
    return refused(not_configured(call_.provider.name()).error());
  }

 private:
  AttemptOutcome attempt(const Credential& credential) {
    Provider& provider = call_.provider;
    answer_.restart([&provider, &credential] { provider.record_success(credential); });
    AttemptOutcome outcome = make_attempt(
        transport_, {provider, credential, call_.request, policy_, call_.is_stream}, answer_);
    if (!outcome.setback) {
      return outcome;
    }
    provider.record_setback(credential, call_.model.id, call_.account_id, *outcome.setback);
    if (outcome.setback->blame != Blame::kCaller) {
      log::warn("provider_attempt_failed", {{"model", call_.model.id},
                                            {"key_id", credential.key.id},
                                            {"reason", outcome.setback->error.reason},
                                            {"detail", outcome.setback->summary}});
    }
    return outcome;
  }

  [[nodiscard]] Error with_retirement(Error error) const {
    if (call_.model.retired && error.code == Code::kNotFound) {
      error.message += fmt::format(" It retired the model on {}.", call_.model.retires);
    }
    return error;
  }

  [[nodiscard]] CallState call_state() const {
    return {.has_output = answer_.has_begun(),
            .has_ready_key = call_.provider.has_ready_key(),
            .key_count = call_.provider.credentials().size(),
            .elapsed = steady_ms() - began_};
  }

  http::Transport& transport_;
  const Policy& policy_;
  const Call& call_;
  Answer& answer_;
  Millis began_ = steady_ms();
  RetryPlan plan_{policy_, random_up_to};
};

class FailoverUpstream final : public Upstream {
 public:
  FailoverUpstream(const Providers& providers, http::Transport& transport, const Policy& policy,
                   std::function<bool()> must_stop)
      : providers_(providers),
        transport_(transport),
        policy_(policy),
        must_stop_(std::move(must_stop)) {}

  [[nodiscard]] bool is_configured(std::string_view name) const override {
    const Provider* provider = providers_.find(name);
    return provider != nullptr && provider->is_configured();
  }

  [[nodiscard]] bool is_healthy(const router::Model& model,
                                const std::string& account_id) const override {
    const Provider* provider = providers_.find(model.provider);
    if (provider == nullptr) {
      return false;
    }
    const providers::Cloud* cloud = provider->settings().cloud.get();
    return (cloud == nullptr || cloud->offers(model)) && provider->is_healthy(model.id, account_id);
  }

  [[nodiscard]] Status check_options(const chat::Request& request,
                                     const router::Model& model) const override {
    const Provider* provider = providers_.find(model.provider);
    if (provider == nullptr) {
      return not_configured(model.provider);
    }
    return provider->vendor_for(model).adapter.check_options(request, model);
  }

  [[nodiscard]] const providers::Adapter* adapter_of(const router::Model& model) const override {
    const Provider* provider = providers_.find(model.provider);
    return provider == nullptr ? nullptr : &provider->vendor_for(model).adapter;
  }

  CallReport call(const chat::Request& request, const router::Model& model,
                  const std::string& account_id, CallListener& listener) override {
    Provider* provider = providers_.find(model.provider);
    if (provider == nullptr) {
      return refused(not_configured(model.provider).error());
    }
    const providers::Adapter& adapter = provider->vendor_for(model).adapter;
    Result<providers::WireRequest> wire = adapter.encode(request, model);
    if (wire) {
      wire = address_to(*provider, std::move(*wire), model, request.stream);
    }
    if (!wire) {
      return refused(std::move(wire.error()));
    }
    if (Status accepted = listener.on_encoded(wire->dropped); !accepted) {
      return refused(std::move(accepted.error()));
    }
    ChatAnswer answer([&] { return adapter.make_decoder(request, model, kMaxEventBytes); },
                      wire->dropped, listener);
    const Call call{*provider, model, account_id, *wire, affinity_of(request), request.stream};
    CallReport report = Attempts(transport_, policy_, call, answer).run();
    report.metering = answer.metering();
    return report;
  }

  CallReport relay(const RelayCall& relayed, const router::Model& model,
                   const std::string& account_id, RelayListener& listener) override {
    Provider* provider = providers_.find(model.provider);
    if (provider == nullptr) {
      return refused(not_configured(model.provider).error());
    }
    // Only a cloud needs a copy of the body.
    const bool is_cloud = provider->settings().cloud != nullptr;
    Result<providers::WireRequest> addressed;
    if (is_cloud) {
      addressed = address_to(*provider, relayed.request, model, relayed.is_stream);
    }
    if (!addressed) {
      return refused(std::move(addressed.error()));
    }
    RelayedAnswer answer(listener, addressed->dropped);
    const providers::WireRequest& wire = is_cloud ? *addressed : relayed.request;
    const std::size_t affinity = affinity_of(relayed.affinity);
    const Call call{*provider, model, account_id, wire, affinity, relayed.is_stream};
    Policy policy = policy_;
    policy.max_reply_bytes = std::max(policy.max_reply_bytes, relayed.most_reply_bytes);
    return Attempts(transport_, policy, call, answer).run();
  }

  EmbeddingReport embed(const chat::EmbeddingRequest& request, const router::Model& model,
                        const std::string& account_id) override {
    Provider* provider = providers_.find(model.provider);
    if (provider == nullptr) {
      return {.status = not_configured(model.provider)};
    }
    if (std::ssize(request.texts) > provider->vendor_for(model).adapter.max_embedding_texts()) {
      return embed_in_batches(*provider, request, model, account_id);
    }
    Result<providers::Embeddings> all = embed_at_once(*provider, request, model, account_id);
    if (!all) {
      return {.status = Failure(all.error())};
    }
    return {.done = std::move(*all)};
  }

 private:
  Result<providers::Embeddings> embed_at_once(Provider& provider,
                                              const chat::EmbeddingRequest& request,
                                              const router::Model& model,
                                              const std::string& account_id) {
    const providers::Adapter& adapter = provider.vendor_for(model).adapter;
    TRY(providers::WireRequest wire, adapter.encode_embeddings(request, model));
    TRY(wire, address_to(provider, std::move(wire), model, /*is_stream=*/false));
    EmbeddingAnswer answer(adapter, request.texts.size() + request.token_lists.size(), must_stop_);
    const Call call{provider, model, account_id, wire, affinity_of(wire.body)};
    TRY_OK(Attempts(transport_, policy_, call, answer).run().status);
    return answer.take();
  }

  // Clients do not know the provider's limit on the texts in one call, so the gateway keeps to it.
  EmbeddingReport embed_in_batches(Provider& provider, const chat::EmbeddingRequest& request,
                                   const router::Model& model, const std::string& account_id) {
    providers::Embeddings all{.metering = {.has_input = true, .is_final = true}};
    for (auto next = request.texts.begin(); next != request.texts.end();) {
      const auto first = next;
      next += std::min(provider.vendor_for(model).adapter.max_embedding_texts(),
                       request.texts.end() - first);
      const chat::EmbeddingRequest batch{
          .model = request.model, .texts = {first, next}, .dimensions = request.dimensions};
      Result<providers::Embeddings> some = embed_at_once(provider, batch, model, account_id);
      if (!some) {
        return {.status = Failure(some.error()), .done = std::move(all)};
      }
      std::move(some->vectors.begin(), some->vectors.end(), std::back_inserter(all.vectors));
      all.metering.usage += some->metering.usage;
      all.metering.has_input = all.metering.has_input && some->metering.has_input;
      all.metering.is_final = all.metering.is_final && some->metering.is_final;
    }
    return {.done = std::move(all)};
  }

  const Providers& providers_;
  http::Transport& transport_;
  const Policy& policy_;
  std::function<bool()> must_stop_;
};

}  // namespace

std::unique_ptr<Upstream> make_upstream(const Providers& providers, http::Transport& transport,
                                        const Policy& policy, std::function<bool()> must_stop) {
  return std::make_unique<FailoverUpstream>(providers, transport, policy, std::move(must_stop));
}

}  // namespace sandgate::upstream

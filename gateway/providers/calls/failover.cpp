#include "gateway/providers/calls/failover.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "gateway/providers/calls/answers.h"
#include "gateway/providers/calls/attempts.h"
#include "gateway/providers/clouds/cloud.h"

namespace sandgate::upstream {
namespace {

constexpr std::size_t kMaxEventBytes = 32 * kMiB;
constexpr std::size_t kAffinityBytes = 512;

// A conversation keeps to one key, since prompt caches and some signatures belong to an account.
std::size_t affinity_of(std::string_view text) {
  return std::hash<std::string_view>{}(text.substr(0, kAffinityBytes));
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
    const std::size_t affinity = affinity_of(chat::first_user_text(request.messages));
    const Call call{*provider, model, account_id, *wire, affinity, request.stream};
    CallReport report = make_attempts(transport_, policy_, call, answer);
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
    return make_attempts(transport_, policy, call, answer);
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
    TRY_OK(make_attempts(transport_, policy_, call, answer).status);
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

#include "gateway/pipeline/pipeline.h"

#include "common/log.h"
#include "common/periodic.h"
#include "credits/amount.h"
#include "gateway/pipeline/abandoned_calls.h"
#include "gateway/pipeline/named_files.h"
#include "gateway/pipeline/paid_call.h"
#include "gateway/pipeline/planner.h"
#include "gateway/pipeline/preview.h"
#include "gateway/pipeline/relayed_call.h"
#include "gateway/pipeline/run.h"

namespace sandgate::pipeline {
namespace {

class ServerPipeline : public Pipeline {
 public:
  ServerPipeline(const Settings& settings, const Dependencies& dependencies, Keyring& keyring)
      : settings_(settings),
        turns_(dependencies.database, keyring, settings.turn_bytes_per_user),
        context_{dependencies, settings_, turns_, abandoned_calls_},
        expiry_(10 * kMinute, [this] { erase_old_turns(); }) {}

  Outcome run(const Caller& caller, chat::Request& request, const RunOptions& options,
              Listener& listener) override {
    return run_request(context_, caller, request, options, listener);
  }

  Result<EmbeddingReply> embed(const Caller& caller, const chat::EmbeddingRequest& request,
                               const RunOptions& options) override {
    TRY(const router::ModelPtr model,
        Planner(context_, caller).named(request.model, router::ModelKind::kEmbedding));
    return embed_and_settle(context_, caller, options.request_id, request, *model);
  }

  RelayOutcome relay(const Caller& caller, const RelayOrder& order, RelayedWork& work) override {
    return relay_and_settle(context_, caller, order, work);
  }

  Result<RoutePreview> preview(const Caller& caller, chat::Request request,
                               const RunOptions& options) override {
    return preview_request(context_, caller, std::move(request), options);
  }

  std::int64_t estimate_input_tokens(const chat::Request& request) override {
    return PromptSize::of(request).estimated_tokens();
  }

  Status load_files(const Caller& caller, const RunOptions& options,
                    chat::Request& request) override {
    return load_named_files(context_, caller, options, request);
  }

  Status erase_user(const std::string& user_id) override { return turns_.erase_user(user_id); }

 private:
  void erase_old_turns() {
    const UnixMillis oldest_kept = system_clock().now() - settings_.keep_turns_days * kDay;
    if (const Status erased = turns_.erase_older_than(oldest_kept); !erased) {
      log::warn("turns_not_expired", {{"error", erased.error().message}});
    }
  }

  Settings settings_;
  TurnStore turns_;
  AbandonedCalls abandoned_calls_;
  Context context_;
  Periodic expiry_;
};

}  // namespace

Settings Settings::read(const Config& config) {
  constexpr std::int64_t kMostTokens = 1'000'000;
  Settings s;
  const ConfigSection requests = config.section("requests");
  s.default_output_with_reasoning =
      requests.integer("default_output_tokens", s.default_output_with_reasoning, 1, kMostTokens);
  s.default_output_tokens =
      requests.integer("default_output_tokens", s.default_output_tokens, 1, kMostTokens);
  s.min_output_tokens = requests.integer("min_output_tokens", s.min_output_tokens, 1, kMostTokens);
  s.keep_alive = requests.seconds("keep_alive_s", s.keep_alive);
  s.keep_turns_days = requests.integer("keep_turns_days", s.keep_turns_days, 1, 36'500);
  s.turn_bytes_per_user =
      kMiB * requests.integer("keep_turns_mb", s.turn_bytes_per_user / kMiB, 1, 1'000'000);

  const ConfigSection agent = config.section("agent");
  s.max_rounds = agent.integer("max_rounds", s.max_rounds, 1, 1000);
  s.max_calls_per_round = agent.integer("max_calls_per_round", s.max_calls_per_round, 1, 100);
  s.output_bytes = kKiB * agent.integer("output_kb", s.output_bytes / kKiB, 1, 1024);
  s.max_images = agent.integer("max_images", s.max_images, 0, 20);
  s.escalate_after = agent.integer("escalate_after", s.escalate_after, 1, 1000);
  s.agent_max_cost = credits::read_amount(agent, "max_cost", s.agent_max_cost);
  return s;
}

std::unique_ptr<Pipeline> make_pipeline(const Settings& settings, const Dependencies& dependencies,
                                        Keyring& keyring) {
  return std::make_unique<ServerPipeline>(settings, dependencies, keyring);
}

}  // namespace sandgate::pipeline

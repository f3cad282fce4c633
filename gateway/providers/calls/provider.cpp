#include "gateway/providers/calls/provider.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "common/log.h"

namespace sandgate::upstream {
namespace {

using Blame = Setback::Blame;

constexpr Millis kRestAfterRejection = kMinute;
constexpr Millis kRestAfterRateLimit = 5 * kSecond;
constexpr std::size_t kHintLength = 4;
constexpr std::size_t kShortestHintedKey = 16;

struct PooledKey {
  [[nodiscard]] bool is_refused() const { return trouble && trouble != Blame::kRate; }

  CredentialPtr credential;
  std::optional<Blame> trouble;  // Until the key next works.
  Millis rests_until = 0;
};

// Opens after a run of failures. If the provider could not be reached, it bars every call.
// Otherwise it bars only the models that took part in the run, so that one broken model leaves the
// others alone. A run that one account made bars only that account, whose requests may be the
// cause.
class Circuit {
 public:
  explicit Circuit(const Policy& policy)
      : threshold_(policy.breaker_failures), cooldown_(policy.breaker_cooldown) {}

  [[nodiscard]] bool is_open_for(const std::string& model, const std::string& account_id,
                                 Millis now) const {
    return covers(model, account_id) && now < open_until_;
  }
  [[nodiscard]] bool is_tripped() const { return open_until_ != 0; }
  [[nodiscard]] bool has_failures() const { return failures_ > 0; }

  // 0 admits the call. After the cooldown, one call is admitted as a trial and the others wait on.
  Millis time_to_wait(const std::string& model, const std::string& account_id, Millis now) {
    if (!covers(model, account_id)) {
      return 0;
    }
    if (now < open_until_) {
      return open_until_ - now;
    }
    open_until_ = now + cooldown_;
    return 0;
  }

  void add_failure(const std::string& model, const std::string& account_id, bool is_unreachable,
                   Millis now) {
    if (failures_ == 0) {
      only_account_ = account_id;
    } else if (only_account_ != account_id) {
      only_account_.reset();
    }
    ++failures_;
    is_unreachable_ = is_unreachable;
    if (!has_failed(model)) {
      if (failed_models_.size() == kMostFailedModels) {
        failed_models_.erase(failed_models_.begin());
      }
      failed_models_.push_back(model);
    }
    if (threshold_ > 0 && failures_ >= threshold_) {
      open_until_ = now + cooldown_;
    }
  }

  void close() {
    failures_ = 0;
    failed_models_.clear();
    open_until_ = 0;
  }

 private:
  [[nodiscard]] bool covers(const std::string& model, const std::string& account_id) const {
    const bool concerns_account =
        !only_account_ || account_id.empty() || only_account_ == account_id;
    return is_tripped() && (is_unreachable_ || (concerns_account && has_failed(model)));
  }

  [[nodiscard]] bool has_failed(const std::string& model) const {
    return std::find(failed_models_.begin(), failed_models_.end(), model) != failed_models_.end();
  }

  static constexpr std::size_t kMostFailedModels = 256;  // Callers can make ids up.

  std::int64_t threshold_;
  Millis cooldown_;
  std::int64_t failures_ = 0;
  bool is_unreachable_ = false;
  std::vector<std::string> failed_models_;   // The oldest first.
  std::optional<std::string> only_account_;  // Set while all failures of the run are one account's.
  Millis open_until_ = 0;
};

const char* state_name(const PooledKey& key, Millis now) {
  if (key.is_refused()) {
    return key.trouble == Blame::kKey ? "rejected" : "no_quota";
  }
  return key.rests_until > now ? "rate_limited" : "ok";
}

Json describe_key(const PooledKey& pooled, Millis now) {
  const ProviderKey& key = pooled.credential->key;
  const bool is_long = key.secret.size() >= kShortestHintedKey;
  return Json::object({{"id", key.id},
                       {"source", key.source},
                       {"hint", is_long ? key.secret.substr(key.secret.size() - kHintLength) : ""},
                       {"state", state_name(pooled, now)}});
}

}  // namespace

struct Provider::State {
  explicit State(const Policy& policy) : circuit(policy) {}

  PooledKey* find_key(const std::string& id) {
    const auto found = std::find_if(keys.begin(), keys.end(), [&](const PooledKey& key) {
      return key.credential->key.id == id;
    });
    return found == keys.end() ? nullptr : &*found;
  }

  void close_circuit(const std::string& provider) {
    if (circuit.is_tripped()) {
      log::info("provider_circuit_closed", {{"provider", provider}});
    }
    circuit.close();
  }

  [[nodiscard]] const char* health() const {
    const auto is_refused = [](const PooledKey& key) { return key.is_refused(); };
    if (keys.empty()) {
      return "unconfigured";
    }
    if (circuit.is_tripped() || std::all_of(keys.begin(), keys.end(), is_refused)) {
      return "down";
    }
    const bool is_degraded =
        circuit.has_failures() || std::any_of(keys.begin(), keys.end(), is_refused);
    return is_degraded ? "degraded" : "ok";
  }

  std::atomic<bool> is_configured = false;
  std::mutex mutex;  // Guards what follows.
  std::vector<PooledKey> keys;
  Circuit circuit;
  std::string last_error;
  std::string last_error_code;
  UnixMillis last_error_at = 0;
};

Provider::Provider(ProviderSettings settings, const Policy& policy, std::function<Millis()> now)
    : settings_(std::move(settings)),
      now_(std::move(now)),
      state_(std::make_unique<State>(policy)) {
  set_stored_keys({});
}

Provider::~Provider() = default;

const providers::Vendor& Provider::vendor_for(const router::Model& model) const {
  return settings_.cloud ? providers::maker_of(model) : *settings_.vendor;
}

bool Provider::is_configured() const { return state_->is_configured; }

bool Provider::is_healthy(const std::string& model, const std::string& account_id) const {
  // A refused key counts again after its rest, or `auto` would never find that it has recovered.
  const Millis now = now_();
  const auto is_usable = [now](const PooledKey& key) {
    return !key.is_refused() || key.rests_until <= now;
  };
  const std::lock_guard lock(state_->mutex);
  return !state_->circuit.is_open_for(model, account_id, now) &&
         std::any_of(state_->keys.begin(), state_->keys.end(), is_usable);
}

void Provider::set_stored_keys(const std::vector<ProviderKey>& keys) {
  std::vector<ProviderKey> wanted = settings_.keys;
  wanted.insert(wanted.end(), keys.begin(), keys.end());
  if (wanted.empty() && !settings_.needs_key) {
    wanted.emplace_back();
  }
  const std::lock_guard lock(state_->mutex);
  std::vector<PooledKey> pool;
  for (const ProviderKey& key : wanted) {
    if (const PooledKey* known = state_->find_key(key.id)) {
      pool.push_back(*known);
      continue;
    }
    // A cloud writes its own headers.
    std::string header = key.secret.empty() || settings_.cloud
                             ? ""
                             : settings_.vendor->key_header_start + key.secret;
    pool.push_back({std::make_shared<Credential>(Credential{key, std::move(header)})});
  }
  state_->keys = std::move(pool);
  state_->is_configured = !state_->keys.empty();
}

std::vector<CredentialPtr> Provider::credentials() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<CredentialPtr> all;
  all.reserve(state_->keys.size());
  for (const PooledKey& key : state_->keys) {
    all.push_back(key.credential);
  }
  return all;
}

CredentialPtr Provider::pick_credential(std::size_t affinity) const {
  const Millis now = now_();
  const auto rank = [](const PooledKey& key) {
    return std::pair(key.is_refused(), key.rests_until);
  };
  const std::lock_guard lock(state_->mutex);
  const std::vector<PooledKey>& keys = state_->keys;
  const PooledKey* best = nullptr;
  for (std::size_t step = 0; step < keys.size(); ++step) {
    const PooledKey& key = keys[(affinity % keys.size() + step) % keys.size()];
    if (key.rests_until <= now) {
      return key.credential;
    }
    if (best == nullptr || rank(key) < rank(*best)) {
      best = &key;
    }
  }
  return best == nullptr ? nullptr : best->credential;
}

bool Provider::has_ready_key() const {
  const Millis now = now_();
  const std::lock_guard lock(state_->mutex);
  return std::any_of(state_->keys.begin(), state_->keys.end(),
                     [now](const PooledKey& key) { return key.rests_until <= now; });
}

Status Provider::admit(const std::string& model, const std::string& account_id) {
  const std::lock_guard lock(state_->mutex);
  const Millis wait = state_->circuit.time_to_wait(model, account_id, now_());
  if (wait == 0) {
    return {};
  }
  return fail_retry(Code::kUnavailable,
                    fmt::format("Calls to {} are paused after repeated failures. The last: {}",
                                name(), state_->last_error),
                    "provider_unavailable", wait);
}

void Provider::record_success(const Credential& credential) {
  const std::lock_guard lock(state_->mutex);
  state_->close_circuit(name());
  if (PooledKey* key = state_->find_key(credential.key.id)) {
    key->trouble.reset();
    key->rests_until = 0;
  }
}

void Provider::record_setback(const Credential& credential, const std::string& model,
                              const std::string& account_id, const Setback& setback) {
  if (setback.error.code == Code::kCancelled) {
    return;
  }
  const std::lock_guard lock(state_->mutex);
  if (setback.blame == Blame::kService || setback.blame == Blame::kNetwork) {
    const bool was_tripped = state_->circuit.is_tripped();
    state_->circuit.add_failure(model, account_id, setback.blame == Blame::kNetwork, now_());
    if (!was_tripped && state_->circuit.is_tripped()) {
      log::error("provider_circuit_opened", {{"provider", name()}});
    }
  } else {
    state_->close_circuit(name());  // A refusal shows that the provider is up.
  }
  if (setback.blame == Blame::kCaller || setback.blame == Blame::kModel) {
    return;
  }
  state_->last_error = setback.summary;
  state_->last_error_code = setback.error.reason;
  state_->last_error_at = system_clock().now();
  PooledKey* key = state_->find_key(credential.key.id);
  if (key != nullptr && setback.is_about_key()) {
    const Millis named = setback.error.retry_after_ms;
    const Millis usual = setback.blame == Blame::kRate ? kRestAfterRateLimit : kRestAfterRejection;
    key->trouble = setback.blame;
    key->rests_until = now_() + (named > 0 ? named : usual);
  }
}

Json Provider::describe() const {
  const std::lock_guard lock(state_->mutex);
  Json keys = Json::array();
  for (const PooledKey& key : state_->keys) {
    if (!key.credential->key.secret.empty()) {
      keys.push(describe_key(key, now_()));
    }
  }
  const bool has_error = !state_->last_error.empty();
  return Json::object({
      {"name", name()},
      {"base_url", settings_.endpoint.base_url},
      {"configured", is_configured()},
      {"health", state_->health()},
      {"last_error", has_error ? Json(state_->last_error) : Json()},
      {"last_error_code", has_error ? Json(state_->last_error_code) : Json()},
      {"last_error_at", has_error ? Json(format_time(state_->last_error_at)) : Json()},
      {"keys", std::move(keys)},
  });
}

Providers::Providers(const Settings& settings) {
  for (const ProviderSettings& provider : settings.providers) {
    all_.push_back(std::make_unique<Provider>(provider, settings.policy));
  }
}

Provider* Providers::find(std::string_view name) const {
  for (const std::unique_ptr<Provider>& provider : all_) {
    if (provider->name() == name) {
      return provider.get();
    }
  }
  return nullptr;
}

}  // namespace sandgate::upstream

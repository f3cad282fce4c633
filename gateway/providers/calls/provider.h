// One provider as this node has found it lately: the state of its keys and of its circuit.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gateway/providers/calls/setback.h"
#include "gateway/providers/calls/settings.h"

namespace sandgate::upstream {

// A key, ready for use. That of a server without keys, or of a cloud's sign-in, is all empty.
struct Credential {
  ProviderKey key;
  std::string header;
};
using CredentialPtr = std::shared_ptr<const Credential>;

// Thread-safe.
class Provider {
 public:
  // `now` times the rests of keys and the cooldown of the circuit. Any thread may call it.
  Provider(ProviderSettings settings, const Policy& policy,
           std::function<Millis()> now = steady_ms);
  ~Provider();

  [[nodiscard]] const ProviderSettings& settings() const { return settings_; }
  [[nodiscard]] const std::string& name() const { return settings_.name; }
  [[nodiscard]] const providers::Adapter& adapter() const { return settings_.vendor->adapter; }
  // Whose wire format the model is called in. A cloud serves each model in its maker's.
  [[nodiscard]] const providers::Vendor& vendor_for(const router::Model& model) const;
  [[nodiscard]] bool is_configured() const;
  [[nodiscard]] bool is_healthy(const std::string& model, const std::string& account_id) const;

  // They serve beside the keys of the settings. A key that stays keeps its state.
  void set_stored_keys(const std::vector<ProviderKey>& keys);
  [[nodiscard]] std::vector<CredentialPtr> credentials() const;
  // Equal affinities get the same key while it works. When every key is resting, it gives the
  // most promising one; null only if the provider is not configured.
  [[nodiscard]] CredentialPtr pick_credential(std::size_t affinity) const;
  [[nodiscard]] bool has_ready_key() const;

  // Fails while the circuit is open for this model and account, but for one trial call per
  // cooldown.
  Status admit(const std::string& model, const std::string& account_id);
  void record_success(const Credential& credential);
  void record_setback(const Credential& credential, const std::string& model,
                      const std::string& account_id, const Setback& setback);

  // For the admin API. Of a key it shows the last four characters at most.
  [[nodiscard]] Json describe() const;

 private:
  struct State;

  ProviderSettings settings_;
  std::function<Millis()> now_;
  std::unique_ptr<State> state_;
};

// Made at start, and then never changed.
class Providers {
 public:
  explicit Providers(const Settings& settings);

  [[nodiscard]] Provider* find(std::string_view name) const;
  [[nodiscard]] const std::vector<std::unique_ptr<Provider>>& all() const { return all_; }

 private:
  std::vector<std::unique_ptr<Provider>> all_;
};

}  // namespace sandgate::upstream

#include "gateway/providers/calls/provider_calls.h"

#include <fmt/core.h>

#include "common/log.h"
#include "common/text.h"
#include "gateway/providers/calls/failover.h"

namespace sandgate::upstream {
namespace {

constexpr Millis kKeyRefreshInterval = 2 * kSecond;

// "A_API_KEY, B_API_KEY or C_API_KEY"
std::string key_variables() {
  std::vector<std::string> names;
  for (const providers::Vendor* vendor : providers::built_in_vendors()) {
    names.push_back(vendor->key_variable);
  }
  const std::string last = std::move(names.back());
  names.pop_back();
  return join(names, ", ") + " or " + last;
}

std::string providers_line(const Providers& providers) {
  std::vector<std::string> found;
  for (const std::unique_ptr<Provider>& provider : providers.all()) {
    const std::size_t keys = provider->credentials().size();
    if (keys > 0) {
      found.push_back(provider->name() + (keys > 1 ? fmt::format(" ({} keys)", keys) : ""));
    }
  }
  if (found.empty()) {
    return fmt::format("Providers: none. Set {}, or try the model \"demo\".", key_variables());
  }
  return "Providers: " + join(found, ", ");
}

}  // namespace

Result<std::unique_ptr<ProviderCalls>> ProviderCalls::start(Settings settings, Database& database,
                                                            Keyring& keyring,
                                                            std::function<bool()> must_stop) {
  auto calls = std::make_unique<ProviderCalls>();
  calls->settings_ = std::move(settings);
  TRY(calls->transport_, http::Transport::start(calls->settings_.policy.http2_above_calls));
  calls->providers_ = std::make_unique<Providers>(calls->settings_);
  calls->keys_ = std::make_unique<KeyStore>(database, keyring, *calls->providers_);
  TRY_OK(calls->keys_->refresh());
  calls->refresher_ = std::make_unique<Periodic>(kKeyRefreshInterval,
                                                 [self = calls.get()] { self->refresh_keys(); });
  calls->upstream_ =
      make_upstream(*calls->providers_, *calls->transport_, calls->policy(), std::move(must_stop));
  return calls;
}

void ProviderCalls::refresh_keys() {
  if (const Status refreshed = keys_->refresh(); !refreshed) {
    log::warn("provider_keys_not_refreshed", {{"error", refreshed.error().message}});
  }
}

void ProviderCalls::describe(std::vector<std::string>& lines) const {
  lines.push_back(providers_line(*providers_));
  lines.insert(lines.end(), settings_.notices.begin(), settings_.notices.end());
  for (const std::unique_ptr<Provider>& provider : providers_->all()) {
    const ProviderSettings& server = provider->settings();
    if ((server.cloud || !server.vendor->is_built_in()) && !provider->is_configured()) {
      lines.push_back(fmt::format("The provider {} is off: {} is not set{}.", server.name,
                                  server.key_variable,
                                  server.cloud ? ", and no other sign-in was found" : ""));
    }
  }
}

}  // namespace sandgate::upstream

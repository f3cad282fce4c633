#include "gateway/admin/providers/key_findings.h"

#include <fmt/core.h>

#include "gateway/base/master_key.h"
#include "gateway/providers/calls/key_store.h"
#include "gateway/providers/calls/key_test.h"

namespace sandgate::upstream {
namespace {

Status add_stored_keys(const cli::Invocation& invocation, const Providers& providers) {
  // The doctor also runs before the first start, and must then make no database and no master key.
  const Result<std::unique_ptr<Database>> database = invocation.open_database();
  if (!database) {
    return {};
  }
  TRY(const std::vector<Row> any, (*database)->read([](Transaction& transaction) {
    return transaction.query("SELECT id FROM provider_keys LIMIT 1");
  }));
  if (any.empty()) {
    return {};
  }
  TRY(const base::OpenedKeyring opened,
      base::open_keyring(**database, base::master_key_file(invocation.config)));
  return KeyStore(**database, *opened.keyring, providers).refresh();
}

}  // namespace

Result<std::vector<KeyFinding>> try_provider_keys(const cli::Invocation& invocation) {
  const Settings settings = read_settings(invocation.config);
  const Providers providers(settings);
  TRY_OK(add_stored_keys(invocation, providers));
  TRY(const std::unique_ptr<http::Transport> transport, http::Transport::start());
  std::vector<KeyFinding> findings;
  for (const std::unique_ptr<Provider>& provider : providers.all()) {
    for (const CredentialPtr& credential : provider->credentials()) {
      const std::optional<Setback> setback =
          test_key(*transport, settings.policy, *provider, *credential);
      const std::string& key_id = credential->key.id;
      findings.push_back({.provider = provider->name(),
                          .works = !setback,
                          .detail = (key_id.empty() ? "" : fmt::format("key {}: ", key_id)) +
                                    (setback ? setback->summary : "it answers")});
    }
  }
  return findings;
}

}  // namespace sandgate::upstream

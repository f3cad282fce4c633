#include "gateway/execution/secrets/secrets.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/keyring.h"
#include "common/text.h"

namespace sandgate::execution {
namespace {

constexpr std::size_t kMaxNameBytes = 128;
constexpr std::size_t kMaxValueBytes = 32 * 1024;
constexpr std::size_t kMaxHosts = 20;
constexpr std::int64_t kMaxSecrets = 100;
constexpr std::int64_t kMaxStoredBytes = 128 * 1024;

// The sandbox depends on these.
constexpr auto kReservedNames = std::to_array<std::string_view>(
    {"PATH", "HOME", "PWD", "TMPDIR", "LANG", "PYTHONPATH", "PYTHONHOME", "NODE_PATH",
     "NODE_OPTIONS", "LD_PRELOAD", "LD_LIBRARY_PATH", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
     "http_proxy", "https_proxy", "no_proxy"});

std::string context_of(std::string_view name_hash) { return "secret/1/" + to_hex(name_hash); }

// "NAME=value", or "NAME host host=value".
std::string encode_secret(const Secret& secret) {
  std::vector<std::string> words = texts_of(secret.hosts);
  words.insert(words.begin(), secret.name);
  return join(words, " ") + "=" + secret.value;
}

Result<Secret> decode_secret(std::string_view text, std::string_view name_hash) {
  constexpr std::size_t kPlaceholderBytes = 16;
  const std::size_t equals = text.find('=');
  const std::vector<std::string_view> words = split(text.substr(0, equals), ' ');
  Secret secret{
      .name = std::string(words.front()),
      .value = std::string(text.substr(equals + 1)),
      .placeholder = "sgsecret_" + to_hex(blake2b(name_hash).substr(0, kPlaceholderBytes))};
  TRY(secret.hosts, executor::parse_host_rules({words.begin() + 1, words.end()}));
  return secret;
}

Status check(const Secret& secret) {
  if (secret.hosts.size() > kMaxHosts) {
    return invalid_field("hosts", fmt::format("can have at most {} entries", kMaxHosts));
  }
  const std::string& name = secret.name;
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || name.size() > kMaxNameBytes || (name[0] >= '0' && name[0] <= '9') ||
      !std::all_of(name.begin(), name.end(), is_allowed)) {
    return invalid_field("name", fmt::format("must be 1 to {} letters, digits and underscores, "
                                             "and not start with a digit",
                                             kMaxNameBytes));
  }
  if (std::find(kReservedNames.begin(), kReservedNames.end(), name) != kReservedNames.end()) {
    return invalid_field("name", fmt::format("cannot be {}, which the sandbox sets itself", name));
  }
  if (secret.value.size() > kMaxValueBytes || secret.value.contains('\0')) {
    return invalid_field("value",
                         fmt::format("must be at most {} bytes, without NUL", kMaxValueBytes));
  }
  if (trim(secret.value).size() < Secret::kMinValueBytes) {
    return invalid_field(
        "value",
        fmt::format("needs at least {} bytes, since a shorter one cannot be masked in output",
                    Secret::kMinValueBytes));
  }
  return {};
}

}  // namespace

std::vector<executor::BoundSecret> bound_among(const std::vector<Secret>& secrets) {
  std::vector<executor::BoundSecret> bound;
  for (const Secret& secret : secrets) {
    if (secret.is_bound()) {
      bound.push_back({secret.name, secret.placeholder, secret.value, secret.hosts});
    }
  }
  return bound;
}

Result<std::string> SecretStore::name_hash(const std::string& user_id, const std::string& name) {
  TRY(const SecretKey key, keyring_->key_of(user_id));
  return keyed_hash(key.derive("secret/names"), name);
}

Result<std::vector<Secret>> SecretStore::all_of(const std::string& user_id) {
  TRY(const std::vector<Row> rows, database_->read([&](Transaction& transaction) {
    return transaction.query("SELECT name_hash, sealed, updated_at FROM secrets WHERE user_id = ?1",
                             {user_id});
  }));
  std::vector<Secret> secrets;
  for (const Row& row : rows) {
    const auto plain = keyring_->unseal(user_id, context_of(row.blob(0)), row.blob(1));
    if (!plain && plain.error().code == Code::kCorrupt) {
      return fail(Code::kCorrupt,
                  "A stored secret is damaged or was tampered with. Set it again or delete it.",
                  "secret_corrupt");
    }
    TRY(const std::string assignment, Result<std::string>(plain));
    TRY(secrets.emplace_back(), decode_secret(assignment, row.blob(0)));
    secrets.back().updated_at = row.integer(2);
  }
  std::sort(secrets.begin(), secrets.end(),
            [](const Secret& a, const Secret& b) { return a.name < b.name; });
  return secrets;
}

Result<std::vector<executor::HostRule>> SecretStore::hosts_of(const std::string& user_id,
                                                              const std::string& name) {
  TRY(const std::string hash, name_hash(user_id, name));
  TRY(const std::optional<Row> row, database_->read([&](Transaction& transaction) {
    return transaction.query_one("SELECT sealed FROM secrets WHERE user_id = ?1 AND name_hash = ?2",
                                 {user_id, Blob{hash}});
  }));
  if (!row) {
    return std::vector<executor::HostRule>();
  }
  const Result<std::string> plain = keyring_->unseal(user_id, context_of(hash), row->blob(0));
  // A damaged secret must stay replaceable.
  if (!plain && plain.error().code == Code::kCorrupt) {
    return std::vector<executor::HostRule>();
  }
  TRY(const std::string text, Result<std::string>(plain));
  TRY(Secret secret, decode_secret(text, hash));
  return std::move(secret.hosts);
}

Status SecretStore::put(const std::string& user_id, const Secret& secret,
                        executor::IfExists if_exists) {
  TRY_OK(check(secret));
  TRY(const std::string hash, name_hash(user_id, secret.name));
  TRY(const std::string sealed, keyring_->seal(user_id, context_of(hash), encode_secret(secret)));
  return database_->write([&](Transaction& transaction) -> Status {
    if (if_exists == executor::IfExists::kRefuse) {
      TRY(const auto stored,
          transaction.query_one("SELECT 1 FROM secrets WHERE user_id = ?1 AND name_hash = ?2",
                                {user_id, Blob{hash}}));
      if (stored) {
        return fail(Code::kConflict, fmt::format("There is already a secret '{}'.", secret.name),
                    "secret_exists");
      }
    }
    TRY_OK(transaction.execute(
        "INSERT INTO secrets (user_id, name_hash, sealed, updated_at) VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT (user_id, name_hash) DO UPDATE SET sealed = ?3, updated_at = ?4",
        {user_id, Blob{hash}, Blob{sealed}, secret.updated_at}));
    TRY(const auto totals,
        transaction.query_one(
            "SELECT COUNT(*), CAST(SUM(LENGTH(sealed)) AS BIGINT) FROM secrets WHERE user_id = ?1",
            {user_id}));
    if (totals->integer(0) > kMaxSecrets || totals->integer(1) > kMaxStoredBytes) {
      return fail(Code::kTooLarge,
                  fmt::format("A user can keep {} secrets, of {} bytes together. Delete one first.",
                              kMaxSecrets, kMaxStoredBytes),
                  "too_many_secrets");
    }
    return {};
  });
}

Status SecretStore::remove(const std::string& user_id, const std::string& name) {
  TRY(const std::string hash, name_hash(user_id, name));
  TRY(const std::int64_t removed, database_->write([&](Transaction& transaction) {
    return transaction.execute("DELETE FROM secrets WHERE user_id = ?1 AND name_hash = ?2",
                               {user_id, Blob{hash}});
  }));
  if (removed == 0) {
    return fail(Code::kNotFound,
                fmt::format("There is no secret '{}'.", utf8_head(name, kMaxNameBytes)),
                "secret_not_found");
  }
  return {};
}

Status SecretStore::erase_user(const std::string& user_id) {
  TRY_OK(database_->write([&](Transaction& transaction) {
    return transaction.execute("DELETE FROM secrets WHERE user_id = ?1", {user_id});
  }));
  return {};
}

}  // namespace sandgate::execution

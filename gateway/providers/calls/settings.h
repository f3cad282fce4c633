// Which providers there are, and how patiently they are called.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/config.h"
#include "gateway/http/client/transport.h"
#include "gateway/providers/vendors.h"

namespace sandgate::upstream {

// The [upstream] section.
struct Policy {
  Millis connect_timeout = 10 * kSecond;
  Millis first_token_timeout = 5 * kMinute;
  Millis silence_timeout = 3 * kMinute;
  Millis keep_alive_timeout = 30 * kMinute;
  Millis stream_timeout = kHour;
  Millis whole_reply_timeout = 10 * kMinute;
  std::int64_t max_reply_bytes = 128 * kMiB;
  std::int64_t http2_above_calls = 500;

  std::int64_t max_attempts = 3;
  Millis retry_delay = 250;
  Millis max_retry_delay = 10 * kSecond;
  Millis retry_window = kMinute;

  std::int64_t breaker_failures = 10;  // 0 turns the breaker off.
  Millis breaker_cooldown = 15 * kSecond;
};

struct ProviderKey {
  std::string id;
  std::string source;  // "environment", "config" or "admin"
  std::string secret;
};

struct ProviderSettings {
  std::string name;
  const providers::Vendor* vendor = nullptr;  // Always set.
  std::shared_ptr<providers::Cloud> cloud;    // Set for Azure, Bedrock and Vertex.
  http::Endpoint endpoint;
  std::vector<std::string> headers;  // Sent with every call. Each is "Name: value".
  std::vector<ProviderKey> keys;
  bool needs_key = false;
  std::string key_variable;  // Where a key is looked for; may be empty.
};

struct Settings {
  Policy policy;
  std::vector<ProviderSettings> providers;  // The built-in ones, then the compatible servers.
  std::vector<std::string> notices;         // For the operator, at start.
  std::vector<std::string> environment_faults;
};

constexpr std::size_t kMaxKeysPerSource = 32;

// Reads the environment too. Faults in the file go to the config.
Settings read_settings(const Config& config);

// What is wrong with a provider's key, in words that do not quote it; empty if nothing is.
std::string_view key_problem(std::string_view secret);

}  // namespace sandgate::upstream

#include "gateway/providers/calls/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/fd.h"
#include "common/text.h"
#include "gateway/providers/clouds/cloud.h"

namespace sandgate::upstream {
namespace {

using providers::Vendor;

constexpr std::size_t kMaxKeyBytes = 4096;
constexpr std::size_t kMaxNameBytes = 64;
constexpr std::int64_t kMostAttempts = 10;
constexpr std::int64_t kMostBreakerFailures = 1'000'000;
constexpr std::string_view kOwnKeyPrefix = "sg-";

Millis positive_seconds(const ConfigSection& section, std::string_view key, Millis fallback) {
  const Millis value = section.seconds(key, fallback);
  if (value <= 0) {
    section.reject(key, "must be above 0");
  }
  return value;
}

Policy read_policy(const ConfigSection& section) {
  const Policy usual;
  return {
      .connect_timeout = positive_seconds(section, "connect_timeout_s", usual.connect_timeout),
      .first_token_timeout =
          positive_seconds(section, "first_token_timeout_s", usual.first_token_timeout),
      .silence_timeout = positive_seconds(section, "silence_timeout_s", usual.silence_timeout),
      .keep_alive_timeout =
          positive_seconds(section, "keep_alive_timeout_s", usual.keep_alive_timeout),
      .stream_timeout = positive_seconds(section, "stream_timeout_s", usual.stream_timeout),
      .whole_reply_timeout =
          positive_seconds(section, "whole_reply_timeout_s", usual.whole_reply_timeout),
      .max_reply_bytes = section.megabytes("max_reply_mb", usual.max_reply_bytes),
      .http2_above_calls =
          section.integer("http2_above_calls", usual.http2_above_calls, 0, 1'000'000),
      .max_attempts = section.integer("max_attempts", usual.max_attempts, 1, kMostAttempts),
      .retry_delay = section.seconds("retry_delay_s", usual.retry_delay),
      .max_retry_delay = section.seconds("max_retry_delay_s", usual.max_retry_delay),
      .retry_window = section.seconds("retry_window_s", usual.retry_window),
      .breaker_failures =
          section.integer("breaker_failures", usual.breaker_failures, 0, kMostBreakerFailures),
      .breaker_cooldown = positive_seconds(section, "breaker_cooldown_s", usual.breaker_cooldown),
  };
}

std::string read_ca_file(const ConfigSection& section, std::string fallback) {
  std::string path = section.text("ca_file", std::move(fallback));
  if (section.has("ca_file") && !path.empty() && !path_exists(path)) {
    section.reject("ca_file", "names a file that does not exist");
  }
  return path;
}

void add_key(std::vector<ProviderKey>& keys, const char* source, std::string_view secret) {
  const bool is_new = std::none_of(keys.begin(), keys.end(),
                                   [&](const ProviderKey& key) { return key.secret == secret; });
  if (is_new) {
    keys.push_back({fmt::format("{}-{}", source, keys.size() + 1), source, std::string(secret)});
  }
}

std::vector<ProviderKey> keys_in_file(const ConfigSection& table) {
  std::vector<ProviderKey> keys;
  const auto add = [&](std::string_view field, std::string_view secret) {
    if (const std::string_view problem = key_problem(secret); !problem.empty()) {
      table.reject(field, problem);
    }
    add_key(keys, "config", secret);
  };
  if (const std::string secret = table.text("api_key"); !secret.empty()) {
    add("api_key", secret);
  }
  for (const std::string& secret : table.texts("api_keys")) {
    add("api_keys", secret);
  }
  if (keys.size() > kMaxKeysPerSource) {
    table.reject("api_keys", fmt::format("has more than {} keys", kMaxKeysPerSource));
  }
  return keys;
}

// The variable may hold several keys, with commas between them.
std::vector<ProviderKey> keys_in_variable(const std::string& variable, Settings& settings) {
  std::vector<ProviderKey> keys;
  const std::string value = environment(variable.c_str());
  for (const std::string_view piece : split(value, ',')) {
    const std::string_view secret = trim(piece);
    if (secret.empty()) {
      continue;
    }
    if (secret.starts_with(kOwnKeyPrefix)) {
      // A shell in which an SDK was pointed at Sandgate has this, and it must not leave the host.
      settings.notices.push_back(
          fmt::format("{} holds a Sandgate key, so it is ignored.", variable));
    } else if (const std::string_view problem = key_problem(secret); !problem.empty()) {
      settings.environment_faults.push_back(fmt::format("{} {}", variable, problem));
    } else {
      add_key(keys, "environment", secret);
    }
  }
  if (keys.size() > kMaxKeysPerSource) {
    settings.environment_faults.push_back(
        fmt::format("{} has more than {} keys", variable, kMaxKeysPerSource));
  }
  return keys;
}

void read_keys(const ConfigSection& table, ProviderSettings& provider, Settings& settings) {
  provider.key_variable = table.text("api_key_env", provider.key_variable);
  provider.keys = keys_in_file(table);
  provider.needs_key = provider.cloud
                           ? provider.cloud->needs_key()
                           : !provider.key_variable.empty() || provider.vendor->is_built_in();
  if (provider.key_variable.empty()) {
    return;
  }
  if (auto keys = keys_in_variable(provider.key_variable, settings); !keys.empty()) {
    provider.keys = std::move(keys);
  }
}

http::Endpoint endpoint_in_file(const ConfigSection& table, const std::string& fallback) {
  Result<http::Endpoint> endpoint = http::Endpoint::parse(table.text("base_url", fallback));
  if (!endpoint) {
    table.reject("base_url", endpoint.error().message);
  }
  return std::move(endpoint).value_or(http::Endpoint{});
}

std::vector<std::string> read_headers(const Vendor& vendor, const ConfigSection& table,
                                      Settings& settings) {
  constexpr std::string_view kProblem = "must be an id without spaces or special characters";
  std::vector<std::string> headers;
  for (const providers::HeaderSetting& setting : vendor.header_settings) {
    const std::string in_file(trim(table.text(setting.key)));
    const std::string in_variable(trim(environment(setting.variable.c_str())));
    const std::string& value = in_variable.empty() ? in_file : in_variable;
    if (key_problem(value).empty()) {
      headers.push_back(fmt::format("{}: {}", setting.header, value));
    } else if (!in_variable.empty()) {
      settings.environment_faults.push_back(fmt::format("{} {}", setting.variable, kProblem));
    } else if (!in_file.empty()) {
      table.reject(setting.key, kProblem);
    }
  }
  return headers;
}

ProviderSettings read_vendor(const Vendor& vendor, const ConfigSection& table, Settings& settings) {
  ProviderSettings provider{.name = vendor.name,
                            .vendor = &vendor,
                            .endpoint = endpoint_in_file(table, vendor.base_url),
                            .headers = read_headers(vendor, table, settings),
                            .key_variable = vendor.key_variable};
  if (const std::string url = environment(vendor.base_url_variable.c_str()); !url.empty()) {
    if (Result<http::Endpoint> endpoint = http::Endpoint::parse(url)) {
      provider.endpoint = std::move(*endpoint);
    } else {
      settings.environment_faults.push_back(
          fmt::format("{} {}", vendor.base_url_variable, endpoint.error().message));
    }
  }
  return provider;
}

bool is_valid_name(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789-_";
  return !name.empty() && name.size() <= kMaxNameBytes &&
         name.find_first_not_of(kAllowed) == std::string_view::npos;
}

}  // namespace

std::string_view key_problem(std::string_view secret) {
  if (secret.empty() || secret.size() > kMaxKeyBytes) {
    return "must hold a key of 1 to 4096 characters";
  }
  // It goes into a header.
  const bool is_plain =
      std::all_of(secret.begin(), secret.end(), [](char c) { return c > ' ' && c <= '~'; });
  return is_plain ? "" : "holds a key with a space, a control character or a non-ASCII character";
}

Settings read_settings(const Config& config) {
  const ConfigSection section = config.section("upstream");
  const ConfigSection tables = config.section("providers");
  const std::string ca_file = read_ca_file(section, "");
  Settings settings{.policy = read_policy(section)};
  for (const Vendor* vendor : providers::built_in_vendors()) {
    ProviderSettings provider = read_vendor(*vendor, tables.section(vendor->name), settings);
    settings.providers.push_back(std::move(provider));
  }
  for (const std::string& name : tables.keys()) {
    const Vendor& vendor = providers::vendor_of(name);
    if (vendor.is_built_in()) {
      continue;
    }
    if (std::shared_ptr<providers::Cloud> cloud =
            providers::read_cloud(name, tables.section(name))) {
      settings.providers.push_back(read_vendor(cloud->vendor(), tables.section(name), settings));
      settings.providers.back().cloud = std::move(cloud);
      continue;
    }
    if (!is_valid_name(name)) {
      tables.reject(name, "must be named with lower-case letters, digits, - and _");
    }
    settings.providers.push_back(
        {.name = name, .vendor = &vendor, .endpoint = endpoint_in_file(tables.section(name), "")});
  }
  for (ProviderSettings& provider : settings.providers) {
    const ConfigSection table = tables.section(provider.name);
    provider.endpoint.ca_file = read_ca_file(table, ca_file);
    read_keys(table, provider, settings);
  }
  return settings;
}

}  // namespace sandgate::upstream

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/config.h"

namespace sandgate::http {

class TlsContext;

// The [server] section; config/sandgate.toml explains each setting.
struct Settings {
  std::int64_t max_connections = 28000;
  std::int64_t max_requests_per_account = 21000;
  std::int64_t max_header_bytes = 32 * kKiB;
  std::int64_t max_body_bytes = 32 * kMiB;
  std::int64_t memory_budget_bytes = 1024 * kMiB;
  Millis idle_timeout = 75 * kSecond;
  Millis read_timeout = 15 * kSecond;
  Millis write_timeout = 30 * kSecond;
  Millis drain_timeout = 30 * kSecond;
  bool access_log = true;
  std::vector<std::string> cors_origins;
  std::vector<std::string> trusted_proxies;
  std::shared_ptr<const TlsContext> tls;  // Null for plain HTTP.

  static Settings read(const ConfigSection& server);
};

}  // namespace sandgate::http

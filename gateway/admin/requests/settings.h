#pragma once

#include <string>
#include <vector>

#include "common/config.h"

namespace sandgate::requests {

// The [request_log] section; config/sandgate.toml explains each setting.
struct Settings {
  static Settings read(const Config& config);

  Millis lifetime = 30 * kDay;  // With 0, nothing is stored.
  std::int64_t max_entries = 2'000'000;
  std::string traces_url;  // Empty for no traces.
  std::vector<std::string> traces_headers;
  std::string service_name;
};

}  // namespace sandgate::requests

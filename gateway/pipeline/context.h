// What every stage of the pipeline works with.
#pragma once

#include <functional>

#include "common/config.h"
#include "common/pricing.h"

namespace sandgate {
class Database;
namespace base {
class Metrics;
}
namespace credits {
class Billing;
}
namespace execution {
class CodeRunner;
class Containers;
class FileStore;
}  // namespace execution
namespace router {
class Catalogue;
class Learning;
class Router;
}  // namespace router
namespace upstream {
class Upstream;
}
}  // namespace sandgate

namespace sandgate::pipeline {

class AbandonedCalls;
class ToolServers;
class TurnStore;

// The [requests] and [agent] sections; config/sandgate.toml explains each setting.
struct Settings {
  static Settings read(const Config& config);

  std::int64_t default_output_tokens = 16'000;
  // Reasoning counts as output. The agent loop keeps to the first, which its cost limit covers.
  std::int64_t default_output_with_reasoning = 64'000;
  std::int64_t min_output_tokens = 256;
  Millis keep_alive = 10 * kSecond;
  std::int64_t keep_turns_days = 30;
  std::int64_t turn_bytes_per_user = 256 * kMiB;

  std::int64_t max_rounds = 12;
  NanoCredits agent_max_cost = 5 * kNanoPerCredit;
  std::int64_t max_calls_per_round = 8;
  std::int64_t output_bytes = 16 * kKiB;
  std::int64_t max_images = 4;
  std::int64_t escalate_after = 2;
};

// The other parts of the server that the pipeline uses. All must outlive it.
struct Dependencies {
  Database& database;
  credits::Billing& billing;
  const router::Catalogue& catalogue;
  const router::Router& router;
  router::Learning& learning;
  upstream::Upstream& upstream;
  execution::CodeRunner& code;
  execution::FileStore& files;
  execution::Containers& containers;
  ToolServers& tool_servers;
  base::Metrics& metrics;
  // True once a stopping server has no more time for work under way. Any thread may ask.
  std::function<bool()> must_stop;
};

// What each step of a request gets: those parts, and the pipeline's own.
struct Context : Dependencies {
  const Settings& settings;
  TurnStore& turns;
  AbandonedCalls& abandoned_calls;
};

}  // namespace sandgate::pipeline

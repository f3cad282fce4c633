// The calls that carry a key: create, list, connect, time out, pause and kill.
#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "common/text.h"
#include "gateway/api/e2b/errors.h"
#include "gateway/api/e2b/options.h"
#include "gateway/api/e2b/routes.h"

namespace sandgate::api::e2b {
namespace {

using execution::MachineRecord;
using execution::Machines;

// The SDKs switch their features on by it.
constexpr std::string_view kEnvdVersion = "0.6.4";
// Without a domain of ours, a client that lacks E2B_SANDBOX_URL would send its code to E2B. This
// one never resolves, and shows in the error of whoever calls what get_host() gives.
constexpr std::string_view kDomain = "sandgate-has-no-public-ports.invalid";
constexpr std::int64_t kMaxPageSize = 100;
constexpr int kCreated = 201;

std::string precise_time(UnixMillis time) {
  std::string text = format_time(time);
  return text.insert(text.size() - 1, fmt::format(".{:03}", time % kSecond));
}

// It sorts as the list does.
std::string cursor_of(const MachineRecord& record) {
  return fmt::format("{:015}-{}", record.started_at, record.id);
}

class ControlRoutes {
 public:
  ControlRoutes(Machines& machines, credits::Billing& billing, std::int64_t quota_bytes)
      : machines_(machines), billing_(billing), quota_bytes_(quota_bytes) {}

  Status create(http::Exchange& exchange) const {
    TRY(const Json body, exchange.read_json());
    TRY(execution::MachineOptions options, parse_options(body, machines_.settings()));
    TRY(const credits::Ticket ticket, billing_.admit(exchange.caller(), 0));
    TRY(const MachineRecord record,
        machines_.create(exchange.caller(), std::move(options), exchange.request_id()));
    exchange.send_json(with_tokens(record), kCreated);
    return {};
  }

  Status connect(http::Exchange& exchange) const {
    TRY(const Millis timeout, read_timeout(exchange));
    TRY(const auto held, machines_.hold(exchange.caller(), exchange.parameter("id")));
    TRY(const MachineRecord record,
        held->connect(exchange.caller(), timeout, exchange.request_id()));
    exchange.send_json(with_tokens(record), exchange.path().ends_with("/resume") ? kCreated : 200);
    return {};
  }

  Status show(http::Exchange& exchange) const {
    TRY(const MachineRecord record, machines_.find(exchange.caller(), exchange.parameter("id")));
    exchange.send_json(with_tokens(record));
    return {};
  }

  Status set_timeout(http::Exchange& exchange) const {
    TRY(const Millis timeout, read_timeout(exchange));
    TRY(const auto held, machines_.hold(exchange.caller(), exchange.parameter("id")));
    return held->set_timeout(timeout);
  }

  Status pause(http::Exchange& exchange) const {
    TRY(const Json body, exchange.read_json());
    TRY(const JsonFields fields, JsonFields::of(body));
    TRY(const std::optional<bool> keeps_memory, fields.flag("memory"));
    TRY(const std::optional<Millis> retention, parse_retention(fields));
    TRY(const auto held, machines_.hold(exchange.caller(), exchange.parameter("id")));
    return held->pause(keeps_memory.value_or(true), retention);
  }

  Status kill(http::Exchange& exchange) const {
    TRY(const auto held, machines_.hold(exchange.caller(), exchange.parameter("id")));
    return held->kill();
  }

  Status list(http::Exchange& exchange) const {
    const std::string given_limit = exchange.query("limit");
    const std::int64_t limit =
        given_limit.empty() ? kMaxPageSize : parse_int(given_limit).value_or(0);
    if (limit < 1) {
      return invalid_field("limit", "must be a positive number");
    }
    TRY(std::vector<MachineRecord> records, select(exchange));
    if (const std::int64_t size = std::min(limit, kMaxPageSize); std::ssize(records) > size) {
      records.resize(static_cast<std::size_t>(size));
      exchange.set_header("X-Next-Token", cursor_of(records.back()));
    }
    Json page = Json::array();
    for (const MachineRecord& record : records) {
      page.push(describe(record));
    }
    exchange.send_json(page);
    return {};
  }

 private:
  Result<Millis> read_timeout(http::Exchange& exchange) const {
    TRY(const Json body, exchange.read_json());
    TRY(const JsonFields fields, JsonFields::of(body));
    return parse_timeout(fields, machines_.settings());
  }

  [[nodiscard]] Result<std::vector<MachineRecord>> select(const http::Exchange& exchange) const {
    const std::string given_start = exchange.query("startedAfter");
    const std::optional<UnixMillis> earliest =
        given_start.empty() ? 0 : parse_precise_time(given_start);
    if (!earliest) {
      return invalid_field("startedAfter", "must be a time as in RFC 3339");
    }
    // The first version of the call lists only those that run.
    const std::string states =
        exchange.path().contains("/v2/") ? join(exchange.query_values("state"), ",") : "running";
    const std::string wanted_template = exchange.query("template");
    const std::string filter = exchange.query("metadata");
    const std::string cursor = exchange.query("nextToken");
    const bool is_ascending = exchange.query("order") == "asc";
    TRY(std::vector<MachineRecord> records, machines_.list(exchange.caller()));
    std::erase_if(records, [&](const MachineRecord& record) {
      const bool was_listed = !cursor.empty() && (is_ascending ? cursor_of(record) <= cursor
                                                               : cursor_of(record) >= cursor);
      return was_listed || record.started_at < *earliest ||
             (!states.empty() && !states.contains(record.is_running ? "running" : "paused")) ||
             (!wanted_template.empty() && wanted_template != record.options.template_id) ||
             !matches_filter(record.options.metadata, filter);
    });
    if (!is_ascending) {
      std::ranges::reverse(records);
    }
    return records;
  }

  [[nodiscard]] Json describe(const MachineRecord& record) const {
    const execution::MachineOptions& options = record.options;
    return Json::object(
        {{"sandboxID", record.id},
         {"templateID", options.template_id},
         {"alias", options.template_id},
         {"clientID", "sandgate"},
         {"envdVersion", kEnvdVersion},
         {"state", record.is_running ? "running" : "paused"},
         {"startedAt", precise_time(record.started_at)},
         {"endAt", precise_time(record.end_at)},
         {"expiresAt", record.is_running ? Json() : precise_time(record.due_at)},
         {"pausedRetentionSeconds", options.retention / kSecond},
         {"cpuCount", std::thread::hardware_concurrency()},
         {"memoryMB", options.memory_bytes / kMiB},
         {"diskSizeMB", quota_bytes_ / kMiB},
         {"metadata", options.metadata},
         {"lifecycle",
          Json::object({{"autoResume", options.resumes_on_use},
                        {"onTimeout", options.pauses_at_timeout ? "pause" : "kill"}})}});
  }

  [[nodiscard]] Json with_tokens(const MachineRecord& record) const {
    Json described = describe(record);
    described.set("domain", kDomain);
    described.set("envdAccessToken", machines_.token_of(record.id, Machines::Token::kAccess));
    described.set("trafficAccessToken", machines_.token_of(record.id, Machines::Token::kTraffic));
    return described;
  }

  Machines& machines_;
  credits::Billing& billing_;
  std::int64_t quota_bytes_;
};

}  // namespace

void add_control_routes(Machines& machines, credits::Billing& billing, std::int64_t quota_bytes,
                        http::Routes& routes) {
  const ControlRoutes control(machines, billing, quota_bytes);
  const auto protocol = std::make_shared<http::Protocol>(http::Protocol{.send_error = send_error});
  const auto add = [&](const char* method, const std::string& pattern,
                       Status (ControlRoutes::*handler)(http::Exchange&) const) {
    routes.add({.method = method,
                .pattern = pattern,
                .access = http::Access::kUser,
                .handler = std::bind_front(handler, control),
                .protocol = protocol});
  };
  for (const std::string top : {"/e2b/sandboxes", "/e2b/v2/sandboxes"}) {
    add("POST", top, &ControlRoutes::create);
    add("GET", top, &ControlRoutes::list);
    add("POST", top + "/{id}/connect", &ControlRoutes::connect);
  }
  add("GET", "/e2b/sandboxes/{id}", &ControlRoutes::show);
  add("DELETE", "/e2b/sandboxes/{id}", &ControlRoutes::kill);
  add("POST", "/e2b/sandboxes/{id}/resume", &ControlRoutes::connect);
  add("POST", "/e2b/sandboxes/{id}/timeout", &ControlRoutes::set_timeout);
  add("POST", "/e2b/sandboxes/{id}/pause", &ControlRoutes::pause);
}

}  // namespace sandgate::api::e2b

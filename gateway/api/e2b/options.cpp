#include "gateway/api/e2b/options.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "executor/egress/policy.h"
#include "gateway/api/e2b/errors.h"

namespace sandgate::api::e2b {
namespace {

constexpr std::int64_t kUsualTimeoutSeconds = 300;
constexpr std::size_t kMaxMetadataBytes = 64 * kKiB;
constexpr std::size_t kMaxOnlyHosts = 200;
constexpr std::string_view kAllTraffic = "0.0.0.0/0";

Result<Json> texts_by_name(const JsonFields& fields, std::string_view key) {
  TRY(const JsonFields object, fields.object(key));
  for (const auto& [name, value] : object.json().members()) {
    if (!value.is_string()) {
      return invalid_field(key, "must have texts for its values");
    }
  }
  return object.json().is_object() ? object.json() : Json::object();
}

// A rule that cannot be kept to is refused, since ignoring it would open more than was asked for.
Result<std::optional<std::vector<std::string>>> parse_only_hosts(const JsonFields& fields) {
  TRY(const std::optional<bool> has_internet, fields.flag("allow_internet_access"));
  TRY(const JsonFields network, fields.object("network"));
  for (const char* key : {"egressProxy", "rules", "dnsServers"}) {
    if (network.json()[key].size() > 0) {
      return invalid_field(network.path_of(key),
                           "is not served by Sandgate. Bind a secret to its hosts to have it sent");
    }
  }
  TRY(std::vector<std::string> allowed, network.texts("allowOut"));
  TRY(const std::vector<std::string> denied, network.texts("denyOut"));
  const bool denies_all = has_internet == false || std::ranges::count(denied, kAllTraffic) > 0;
  if (!denies_all && !denied.empty()) {
    return invalid_field("network.denyOut",
                         "can only deny all traffic. Name what is allowed in allowOut");
  }
  if (!denies_all || std::ranges::count(allowed, kAllTraffic) > 0) {
    return std::nullopt;
  }
  if (const auto rules = executor::parse_host_rules(allowed);
      !rules || allowed.size() > kMaxOnlyHosts) {
    return invalid_field("network.allowOut", "takes at most 200 names or addresses, and no ranges");
  }
  return allowed;
}

// The SDKs escape each name and value twice within the filter.
bool is_spelt(std::string_view written, const std::string& wanted) {
  std::string spaced(written);
  std::ranges::replace(spaced, '+', ' ');
  const std::string once = percent_decode(spaced).value_or(spaced);
  return percent_decode(once).value_or(once) == wanted;
}

}  // namespace

Result<Millis> parse_timeout(const JsonFields& fields, const executor::Settings& settings) {
  TRY(const std::optional<std::int64_t> seconds, fields.integer("timeout", 0, INT32_MAX));
  const Millis most = settings.machines.max_timeout;
  if (seconds && *seconds * kSecond > most) {
    return invalid_field(
        "timeout", fmt::format("must be at most {} seconds (e2b.max_timeout_s)", most / kSecond));
  }
  return std::min(seconds.value_or(kUsualTimeoutSeconds) * kSecond, most);
}

Result<std::optional<Millis>> parse_retention(const JsonFields& fields) {
  TRY(const std::optional<std::int64_t> seconds,
      fields.integer("pausedRetentionSeconds", 0, INT32_MAX));
  return seconds ? std::optional(*seconds * kSecond) : std::nullopt;
}

Result<Json> variables_in(const JsonFields& fields, std::string_view key) {
  TRY(Json variables, texts_by_name(fields, key));
  for (const auto& [name, value] : variables.members()) {
    if (name.empty() || name.contains('=') || name.contains('\0') ||
        value.as_string().contains('\0')) {
      return invalid_field(key, "has an empty name, a name with '=', or a NUL");
    }
  }
  return variables;
}

Result<execution::MachineOptions> parse_options(const Json& body,
                                                const executor::Settings& settings) {
  TRY(const JsonFields fields, JsonFields::of(body));
  for (const char* key : {"mcp", "iam", "volumeMounts"}) {
    if (body[key].size() > 0) {
      return invalid_field(key, "is not served by Sandgate");
    }
  }
  execution::MachineOptions options;
  TRY(options.template_id, fields.text("templateID", "base"));
  if (options.template_id != "base" && options.template_id != "code-interpreter-v1") {
    return fail(Code::kInvalid, std::string(kNoTemplates));
  }
  TRY(options.timeout, parse_timeout(fields, settings));
  TRY(options.metadata, texts_by_name(fields, "metadata"));
  if (options.metadata.dump().size() > kMaxMetadataBytes) {
    return invalid_field("metadata", fmt::format("must be at most {} bytes", kMaxMetadataBytes));
  }
  TRY(options.variables, variables_in(fields, "envVars"));
  TRY(options.only_hosts, parse_only_hosts(fields));
  TRY(const auto megabytes, fields.integer("memoryMB", 1, settings.max_memory_bytes / kMiB));
  options.memory_bytes = std::max(megabytes.value_or(0) * kMiB, settings.limits.memory_bytes);
  TRY(const std::optional<bool> pauses, fields.flag("autoPause"));
  options.pauses_at_timeout = pauses.value_or(false);
  options.resumes_on_use = body["autoResume"]["enabled"].as_bool();
  TRY(const std::optional<Millis> retention, parse_retention(fields));
  options.retention = retention.value_or(options.retention);
  return options;
}

bool matches_filter(const Json& metadata, std::string_view filter) {
  return filter.empty() || std::ranges::all_of(split(filter, '&'), [&](std::string_view pair) {
           const std::size_t equals = pair.find('=');
           return equals != std::string_view::npos &&
                  std::ranges::any_of(metadata.members(), [&](const JsonMember& member) {
                    return is_spelt(pair.substr(0, equals), member.key) &&
                           is_spelt(pair.substr(equals + 1), member.value.as_string());
                  });
         });
}

}  // namespace sandgate::api::e2b

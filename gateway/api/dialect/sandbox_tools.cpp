#include "gateway/api/dialect/sandbox_tools.h"

#include <fmt/core.h>

#include <array>
#include <utility>
#include <vector>

#include "common/config.h"
#include "gateway/api/dialect/fields.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMostFileIds = 1000;

struct MemoryLimit {
  std::string_view name;
  std::int64_t bytes = 0;
};

constexpr std::int64_t kGigabyte = 1024 * kMiB;
constexpr auto kMemoryLimits = std::to_array<MemoryLimit>(
    {{"1g", kGigabyte}, {"4g", 4 * kGigabyte}, {"16g", 16 * kGigabyte}, {"64g", 64 * kGigabyte}});

Status add_file_id(std::string id, std::string_view field, chat::SandboxOptions& options) {
  if (id.empty()) {
    return invalid_field(field, "must not hold an empty id");
  }
  if (options.file_ids.size() == kMostFileIds) {
    return invalid_field(field, fmt::format("may name at most {} files", kMostFileIds));
  }
  options.file_ids.push_back(std::move(id));
  return {};
}

}  // namespace

Status read_container_options(const JsonFields& container, chat::SandboxOptions& options) {
  TRY(std::vector<std::string> ids, container.texts("file_ids"));
  for (std::string& id : ids) {
    TRY_OK(add_file_id(std::move(id), container.path_of("file_ids"), options));
  }
  TRY(const std::string memory, read_enum(container, "memory_limit", {"1g", "4g", "16g", "64g"}));
  for (const MemoryLimit& limit : kMemoryLimits) {
    if (limit.name == memory) {
      options.memory_bytes = limit.bytes;
    }
  }
  TRY(const JsonFields network, container.object("network_policy"));
  TRY(const std::string policy, read_enum(network, "type", {"disabled", "allowlist"}));
  if (policy == "allowlist") {
    return unsupported(network, "type",
                       "cannot be allowlist: the operator sets the hosts that code may reach");
  }
  options.forbids_network = policy == "disabled";
  return {};
}

std::string_view memory_limit_name(std::optional<std::int64_t> bytes) {
  std::string_view name = kMemoryLimits.front().name;
  for (const MemoryLimit& limit : kMemoryLimits) {
    name = limit.bytes <= bytes.value_or(0) ? limit.name : name;
  }
  return name;
}

}  // namespace sandgate::api

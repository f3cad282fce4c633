#include "gateway/providers/clouds/hosted_body.h"

#include <algorithm>

#include "common/text.h"
#include "gateway/providers/forwarding/json_edits.h"

namespace sandgate::providers {
namespace {

constexpr std::string_view kBetasOfBothClouds[] = {
    "compact-2026-01-12",
    "computer-use-2025-01-24",
    "computer-use-2025-11-24",
    "context-1m-2025-08-07",
    "context-management-2025-06-27",
    "dangerous-tool-use-2026-09-03",
    "effort-2025-11-24",
    "fine-grained-tool-streaming-2025-05-14",
    "inline-tools-2026-09-15",
    "interleaved-thinking-2025-05-14",
    "mid-conversation-output-config-2026-07-01",
    "mid-conversation-tool-changes-2026-07-01",
    "thinking-binding-controls-2026-08-01",
    "thinking-display-updates-2026-08-18",
    "tool-examples-2025-10-29",
    "tool-search-tool-2025-10-19",
};

// The clouds have the part of this beta that clients ask for under an older name.
constexpr std::string_view kAdvancedToolUse = "advanced-tool-use-2025-11-20";
constexpr std::string_view kCloudToolSearch = "tool-search-tool-2025-10-19";

// Later models have no date in their ids.
constexpr std::pair<std::string_view, std::string_view> kDatedModels[] = {
    {"claude-haiku-4-5", "20251001"},
    {"claude-opus-4-5", "20251101"},
    {"claude-sonnet-4-5", "20250929"},
};

std::string take_header(WireRequest& request, std::string_view name) {
  std::vector<std::string> values;
  std::erase_if(request.headers, [&](std::string_view line) {
    const bool is_wanted = equals_ignoring_case(line.substr(0, line.find(':')), name);
    if (is_wanted) {
      values.emplace_back(trim(line.substr(name.size() + 1)));
    }
    return is_wanted;
  });
  return join(values, ",");
}

}  // namespace

Status edit_body(WireRequest& request, std::initializer_list<JsonField> members) {
  forwarding::JsonIndex index;
  TRY(const forwarding::JsonView body,
      index.read(request.body, forwarding::JsonIndex::Source::kReply));
  forwarding::JsonEdits edits;
  for (const JsonField& member : members) {
    if (member.value.is_null()) {
      edits.remove(body[member.key]);
    } else {
      edits.set(body, member.key, member.value.dump());
    }
  }
  request.body = edits.apply(body);
  return {};
}

std::string take_api_version(WireRequest& request, std::string_view first_version) {
  const std::string version = take_header(request, "anthropic-version");
  return version.empty() || version == "2023-06-01" ? std::string(first_version) : version;
}

KnownBetas::KnownBetas(std::span<const std::string_view> usual, const ConfigSection& table)
    : names_(table.texts("betas")) {
  names_.insert(names_.end(), usual.begin(), usual.end());
  names_.insert(names_.end(), std::begin(kBetasOfBothClouds), std::end(kBetasOfBothClouds));
}

std::vector<std::string> KnownBetas::take_from(WireRequest& request) const {
  std::vector<std::string> taken;
  const std::string header = take_header(request, "anthropic-beta");
  for (const std::string_view entry : split(header, ',')) {
    const std::string_view beta = trim(entry);
    const std::string_view name = beta == kAdvancedToolUse ? kCloudToolSearch : beta;
    if (beta.empty() || std::ranges::count(taken, name) > 0) {
      continue;
    }
    if (std::ranges::count(names_, name) > 0) {
      taken.emplace_back(name);
    } else {
      request.dropped.push_back("anthropic-beta." + std::string(beta));
    }
  }
  return taken;
}

DatedName dated_name(const router::Model& model) {
  const std::string& id = model.upstream_id;
  for (const auto& [name, date] : kDatedModels) {
    if (id.starts_with(name) && (id.size() == name.size() || id.ends_with(date))) {
      return {std::string(name), std::string(date)};
    }
  }
  return {.name = id};
}

}  // namespace sandgate::providers

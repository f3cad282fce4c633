#include "executor/packages/lock.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/json.h"
#include "common/text.h"

namespace sandgate::executor {
namespace {

constexpr std::int64_t kFormatVersion = 1;
constexpr std::size_t kMaxSpecLength = 214;
constexpr std::size_t kMaxPackages = 100;
constexpr std::string_view kRemovalPrefix = "remove:";
// pip and npm take a name or a version with such an ending for a local file.
constexpr std::array<std::string_view, 11> kArchiveEndings = {
    ".whl", ".zip", ".tar", ".tgz", ".tbz", ".txz", ".tlz", ".gz", ".bz2", ".xz", ".lz"};

bool is_alphanumeric(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9');
}

bool is_made_of(std::string_view text, std::string_view punctuation) {
  const std::string lower = to_lower(text);
  const auto is_ending = [&](std::string_view ending) { return lower.ends_with(ending); };
  const auto is_allowed = [&](char next) {
    return is_alphanumeric(next) || punctuation.contains(next);
  };
  return !text.empty() && std::all_of(text.begin(), text.end(), is_allowed) &&
         std::none_of(kArchiveEndings.begin(), kArchiveEndings.end(), is_ending);
}

bool is_name(std::string_view name) { return is_made_of(name, "._-") && is_alphanumeric(name[0]); }

std::string_view name_in(Ecosystem ecosystem, std::string_view spec) {
  return spec.substr(
      0, ecosystem == Ecosystem::kPython ? spec.find_first_of("[=<>!~") : spec.find('@', 1));
}

// name[extra,extra]>=1.2,<2
bool is_python_spec(std::string_view spec) {
  const std::string_view name = name_in(Ecosystem::kPython, spec);
  std::string_view rest = spec.substr(name.size());
  if (rest.starts_with('[')) {
    const std::size_t end = rest.find(']');
    if (end == std::string_view::npos || !is_made_of(rest.substr(1, end - 1), "._-,")) {
      return false;
    }
    rest.remove_prefix(end + 1);
  }
  return is_name(name) && (rest.empty() || (std::string_view("=<>!~").contains(rest[0]) &&
                                            is_made_of(rest, "=<>!~.,*+")));
}

// @scope/name@^1.2
bool is_node_spec(std::string_view spec) {
  std::string_view name = name_in(Ecosystem::kNode, spec);
  const std::string_view version = spec.substr(name.size());
  if (name.starts_with('@')) {
    const std::size_t slash = name.find('/');
    if (slash == std::string_view::npos || !is_name(name.substr(1, slash - 1))) {
      return false;
    }
    name.remove_prefix(slash + 1);
  }
  return is_name(name) &&
         (version.empty() || (is_made_of(version.substr(1), "^~<>=.*+-") && version[1] != '.'));
}

void remove_from(PackageSet& set, const std::string& spec) {
  const std::string identity = identity_of(set.ecosystem, spec);
  const auto is_same = [&](const std::string& other) {
    return identity_of(set.ecosystem, other) == identity;
  };
  if (std::erase_if(set.asked, is_same) > 0) {
    set.is_pinned = false;
  }
}

void add_to(PackageSet& set, const std::string& spec) {
  const std::string identity = identity_of(set.ecosystem, spec);
  const auto earlier = std::find_if(
      set.asked.begin(), set.asked.end(),
      [&](const std::string& other) { return identity_of(set.ecosystem, other) == identity; });
  if (earlier != set.asked.end()) {
    if (*earlier == spec || name_in(set.ecosystem, spec) == spec) {
      return;
    }
    set.asked.erase(earlier);
  }
  set.asked.insert(std::upper_bound(set.asked.begin(), set.asked.end(), spec), spec);
  set.is_pinned = false;
}

Result<std::vector<std::string>> stored_specs(Ecosystem ecosystem, const Json& list) {
  std::vector<std::string> specs;
  for (const Json& item : list.items()) {
    if (!is_package_spec(ecosystem, item.as_string())) {
      return fail(Code::kCorrupt, "the workspace's list of packages is damaged");
    }
    specs.push_back(item.as_string());
  }
  return specs;
}

}  // namespace

const char* PackageSet::ecosystem_name() const {
  return ecosystem == Ecosystem::kPython ? "python" : "node";
}

bool is_package_spec(Ecosystem ecosystem, std::string_view spec) {
  return spec.size() <= kMaxSpecLength &&
         (ecosystem == Ecosystem::kPython ? is_python_spec(spec) : is_node_spec(spec));
}

std::string identity_of(Ecosystem ecosystem, std::string_view spec) {
  std::string name = to_lower(name_in(ecosystem, spec));
  if (ecosystem == Ecosystem::kPython) {
    std::replace_if(
        name.begin(), name.end(), [](char next) { return next == '_' || next == '.'; }, '-');
  }
  return name;
}

Result<PackageLock> PackageLock::parse(const std::string& text) {
  PackageLock lock;
  if (text.empty()) {
    return lock;
  }
  const Result<Json> stored = Json::parse(text);
  if (!stored || (*stored)["version"].as_int() != kFormatVersion) {
    return fail(Code::kCorrupt, "the workspace's list of packages is in an unknown format");
  }
  for (PackageSet& set : lock.sets) {
    const Json& entry = (*stored)[set.ecosystem_name()];
    TRY(set.asked, stored_specs(set.ecosystem, entry["asked"]));
    TRY(set.pins, stored_specs(set.ecosystem, entry["pins"]));
    set.npm_lock = entry["npm_lock"].as_string();
    set.is_pinned = !entry["is_unpinned"].as_bool();
  }
  return lock;
}

std::string PackageLock::text() const {
  Json stored = Json::object({{"version", kFormatVersion}});
  for (const PackageSet& set : sets) {
    if (!set.asked.empty()) {
      Json entry =
          Json::object({{"asked", Json::strings(set.asked)}, {"pins", Json::strings(set.pins)}});
      if (!set.npm_lock.empty()) {
        entry.set("npm_lock", set.npm_lock);
      }
      if (!set.is_pinned) {  // It was installed in a remote sandbox, which reports no versions.
        entry.set("is_unpinned", true);
      }
      stored.set(set.ecosystem_name(), std::move(entry));
    }
  }
  return stored.size() > 1 ? stored.dump() : "";
}

Status PackageLock::add(const std::vector<std::string>& specs, Language language) {
  for (const std::string& item : specs) {
    const bool is_removal = item.starts_with(kRemovalPrefix);
    const std::string given = item.substr(is_removal ? kRemovalPrefix.size() : 0);
    const bool has_prefix = given.starts_with("pip:") || given.starts_with("npm:");
    const bool is_node = has_prefix ? given.starts_with("npm:") : language == Language::kNode;
    PackageSet& set = sets[is_node ? 1 : 0];
    const std::string spec = given.substr(has_prefix ? given.find(':') + 1 : 0);
    if (!is_package_spec(set.ecosystem, spec)) {
      return invalid_field(
          "packages",
          fmt::format("takes names and versions, such as {}, and not \"{}\"",
                      is_node ? "lodash or lodash@4.17.21" : "networkx or networkx==3.2",
                      utf8_head(item, kMaxSpecLength)));
    }
    if (is_removal) {
      remove_from(set, spec);
    } else {
      add_to(set, spec);
    }
    if (set.asked.size() > kMaxPackages) {
      return invalid_field("packages",
                           fmt::format("may name at most {} for one workspace", kMaxPackages));
    }
  }
  return {};
}

}  // namespace sandgate::executor

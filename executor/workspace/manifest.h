// The list of what a workspace holds, and its binary form.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "executor/workspace/pack.h"

namespace sandgate::workspace {

using executor::FileKind;

constexpr std::uint32_t kPermissionBits = 0777;
constexpr std::uint32_t kDefaultFileMode = 0644;
constexpr std::uint32_t kDefaultFolderMode = 0755;
constexpr std::int64_t kNanosPerMilli = 1'000'000;
constexpr std::int64_t kNanosPerSecond = 1'000'000'000;

struct Entry {
  FileKind kind = FileKind::kFile;
  std::uint32_t mode = kDefaultFileMode;
  std::int64_t modified_ns = 0;
  Content content;
  std::string link_target;

  // Whether the two are alike in a volume, in whichever packs their bytes are.
  [[nodiscard]] bool looks_like(const Entry& other) const;
  // What it takes of a tmpfs, which is what quotas count.
  [[nodiscard]] std::int64_t footprint() const;
};

// By path, so a folder comes before what it holds. Every parent has an entry of its own.
using Entries = std::map<std::string, Entry, std::less<>>;
// An empty value removes the path.
using Changes = std::map<std::string, std::optional<Entry>, std::less<>>;

struct Usage {
  std::int64_t bytes = 0;
  std::int64_t entries = 0;
  std::int64_t charged = 0;  // To the user's quota: the bytes, and the entries with their names.

  void add(std::string_view path, const Entry& entry);
  void remove(std::string_view path, const Entry& entry);
  // About what the manifest takes in memory.
  [[nodiscard]] std::int64_t listing_bytes() const { return charged - bytes; }
  [[nodiscard]] bool fits(const Usage& limit) const {
    return bytes <= limit.bytes && entries <= limit.entries && charged <= limit.charged;
  }
};

// Times that do not fit are moved to the nearest that does.
std::int64_t to_nanos(std::int64_t seconds, std::int64_t nanos);
executor::WorkspaceFile describe(const std::string& path, const Entry& entry);

class Manifest {
 public:
  [[nodiscard]] const Entries& entries() const { return entries_; }
  [[nodiscard]] const Entry* find(std::string_view path) const;
  [[nodiscard]] Usage usage() const { return usage_; }
  [[nodiscard]] std::int64_t live_bytes_in(PackId pack) const;

  [[nodiscard]] Usage usage_after(const Changes& changes) const;
  // The packs that nothing refers to once the changes are applied.
  [[nodiscard]] std::vector<PackId> packs_freed_by(const Changes& changes) const;
  void apply(const Changes& changes);

  [[nodiscard]] Changes removal_of(std::string_view path) const;  // With all that it holds.
  // Adds an entry and its missing parents to `changes`, or names what is in the way.
  Status place(const std::string& path, Entry entry, Changes& changes) const;
  // The path that `path` leads to through links; nothing if it is missing or outside.
  [[nodiscard]] std::optional<std::string> resolve(std::string_view path) const;

 private:
  Entries entries_;
  Usage usage_;
  std::map<PackId, std::int64_t> live_bytes_;
};

// One version of a manifest: all its entries, or what changed since the version before.
struct ManifestRecord {
  bool is_whole = false;
  std::optional<std::string> package_lock;  // Absent if it did not change.
  Changes changes;
};

std::string encode(const ManifestRecord& record);
Result<ManifestRecord> decode(std::string_view bytes);

}  // namespace sandgate::workspace

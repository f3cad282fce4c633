#include "executor/workspace/manifest.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "common/text.h"
#include "executor/workspace/paths.h"

namespace sandgate::workspace {
namespace {

constexpr int kMaxLinksFollowed = 16;
// tmpfs keeps a shorter target in the inode, and gives a longer one a page.
constexpr std::size_t kShortLinkBytes = 128;
constexpr std::int64_t kBytesPerEntry = 256;
// Above the largest quota that can be set, and far from overflow.
constexpr std::int64_t kMaxStoredBytes = std::int64_t{1} << 50;

// These numbers are stored.
enum class Tag : std::uint8_t { kRemoved = 0, kFile = 1, kFolder = 2, kLink = 3 };

constexpr unsigned kVarintBits = 7;
constexpr unsigned kVarintMore = 0x80;

void put_number(std::string& out, std::uint64_t number) {
  for (; number >= kVarintMore; number >>= kVarintBits) {
    out += static_cast<char>(number | kVarintMore);
  }
  out += static_cast<char>(number);
}

void put_text(std::string& out, std::string_view text) {
  put_number(out, text.size());
  out += text;
}

Tag tag_of(const std::optional<Entry>& entry) {
  if (!entry) {
    return Tag::kRemoved;
  }
  if (entry->kind == FileKind::kFile) {
    return Tag::kFile;
  }
  return entry->kind == FileKind::kFolder ? Tag::kFolder : Tag::kLink;
}

void put_entry(std::string& out, const Entry& entry) {
  put_number(out, entry.mode);
  put_number(out, entry.modified_ns);
  if (entry.kind == FileKind::kLink) {
    put_text(out, entry.link_target);
  } else if (entry.kind == FileKind::kFile) {
    put_number(out, entry.content.size);
    put_number(out, entry.content.pack);
    put_number(out, entry.content.offset);
    out.append(reinterpret_cast<const char*>(entry.content.hash.data()), sizeof(ContentHash));
  }
}

// Past the end it gives zeros, and remembers that it did.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t count) {
    is_broken_ = is_broken_ || count > rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::int64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += kVarintBits) {
      const auto byte = static_cast<unsigned char>(take(1).front());
      value |= std::uint64_t{byte & ~kVarintMore} << shift;
      if (byte < kVarintMore) {
        return static_cast<std::int64_t>(value);
      }
    }
    is_broken_ = true;
    return 0;
  }

  std::string text() { return std::string(take(static_cast<std::size_t>(number()))); }
  void reject() { is_broken_ = true; }
  [[nodiscard]] bool has_more() const { return !rest_.empty() && !is_broken_; }
  [[nodiscard]] bool is_broken() const { return is_broken_; }

 private:
  std::string_view rest_;
  bool is_broken_ = false;
};

std::optional<Entry> take_entry(Cursor& cursor) {
  const auto tag = static_cast<Tag>(cursor.number());
  if (tag == Tag::kRemoved) {
    return std::nullopt;
  }
  Entry entry;
  entry.mode = static_cast<std::uint32_t>(cursor.number());
  entry.modified_ns = cursor.number();
  if (tag == Tag::kFile) {
    entry.content.size = cursor.number();
    entry.content.pack = cursor.number();
    entry.content.offset = cursor.number();
    cursor.take(sizeof(ContentHash))
        .copy(reinterpret_cast<char*>(entry.content.hash.data()), sizeof(ContentHash));
    if (entry.content.size < 0 || entry.content.size > kMaxStoredBytes ||
        entry.content.offset < 0) {
      cursor.reject();
    }
  } else if (tag == Tag::kFolder) {
    entry.kind = FileKind::kFolder;
  } else if (tag == Tag::kLink) {
    entry.kind = FileKind::kLink;
    entry.link_target = cursor.text();
  } else {
    cursor.reject();
  }
  return entry;
}

std::int64_t charge_for(std::string_view path, const Entry& entry) {
  return entry.footprint() + kBytesPerEntry + std::ssize(path) + std::ssize(entry.link_target);
}

Failure in_the_way(std::string_view path, std::string_view problem) {
  return fail(Code::kConflict, fmt::format("'{}' {}.", path, problem), "path_conflict");
}

// Puts the parts of `path` on a stack, the first on top.
void push_parts(std::vector<std::string_view>& stack, std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  stack.insert(stack.end(), parts.rbegin(), parts.rend());
}

}  // namespace

bool Entry::looks_like(const Entry& other) const {
  return kind == other.kind && mode == other.mode && link_target == other.link_target &&
         content.hash == other.content.hash &&
         (kind != FileKind::kFile || modified_ns == other.modified_ns);
}

std::int64_t Entry::footprint() const {
  static const std::int64_t page = sysconf(_SC_PAGESIZE);
  // Beyond any quota, and far from overflow. A sparse file can claim more.
  constexpr std::int64_t kHuge = std::int64_t{1} << 42;
  if (link_target.size() >= kShortLinkBytes) {
    return page;
  }
  return (std::min(content.size, kHuge) + page - 1) / page * page;
}

void Usage::add(std::string_view path, const Entry& entry) {
  charged += charge_for(path, entry);
  bytes += entry.footprint();
  ++entries;
}

void Usage::remove(std::string_view path, const Entry& entry) {
  charged -= charge_for(path, entry);
  bytes -= entry.footprint();
  --entries;
}

std::int64_t to_nanos(std::int64_t seconds, std::int64_t nanos) {
  constexpr std::int64_t kLastSecond = INT64_MAX / kNanosPerSecond - 1;
  return std::clamp<std::int64_t>(seconds, 0, kLastSecond) * kNanosPerSecond +
         std::clamp<std::int64_t>(nanos, 0, kNanosPerSecond - 1);
}

executor::WorkspaceFile describe(const std::string& path, const Entry& entry) {
  return {.path = path,
          .kind = entry.kind,
          .size = entry.content.size,
          .mode = entry.mode,
          .modified_at = entry.modified_ns / kNanosPerMilli,
          .link_target = entry.link_target};
}

const Entry* Manifest::find(std::string_view path) const {
  const auto found = entries_.find(path);
  return found == entries_.end() ? nullptr : &found->second;
}

std::int64_t Manifest::live_bytes_in(PackId pack) const {
  const auto found = live_bytes_.find(pack);
  return found == live_bytes_.end() ? 0 : found->second;
}

Usage Manifest::usage_after(const Changes& changes) const {
  Usage usage = usage_;
  for (const auto& [path, entry] : changes) {
    if (const Entry* old = find(path)) {
      usage.remove(path, *old);
    }
    if (entry) {
      usage.add(path, *entry);
    }
  }
  return usage;
}

std::vector<PackId> Manifest::packs_freed_by(const Changes& changes) const {
  std::map<PackId, std::int64_t> growth;
  for (const auto& [path, entry] : changes) {
    if (const Entry* old = find(path)) {
      growth[old->content.pack] -= old->content.stored_size();
    }
    if (entry) {
      growth[entry->content.pack] += entry->content.stored_size();
    }
  }
  std::vector<PackId> freed;
  for (const auto& [pack, bytes] : growth) {
    if (bytes < 0 && live_bytes_in(pack) + bytes == 0) {
      freed.push_back(pack);
    }
  }
  return freed;
}

void Manifest::apply(const Changes& changes) {
  const auto count = [this](const Content& content, std::int64_t sign) {
    std::int64_t& live = live_bytes_[content.pack];
    live += sign * content.stored_size();
    if (live == 0) {
      live_bytes_.erase(content.pack);
    }
  };
  for (const auto& [path, entry] : changes) {
    if (const auto old = entries_.find(path); old != entries_.end()) {
      usage_.remove(path, old->second);
      count(old->second.content, -1);
      entries_.erase(old);
    }
    if (entry) {
      usage_.add(path, *entry);
      count(entry->content, 1);
      entries_.emplace(path, *entry);
    }
  }
}

Changes Manifest::removal_of(std::string_view path) const {
  Changes changes;
  for (auto next = entries_.lower_bound(path);
       next != entries_.end() && next->first.starts_with(path); ++next) {
    if (is_within(next->first, path)) {
      changes[next->first] = std::nullopt;
    }
  }
  return changes;
}

Status Manifest::place(const std::string& path, Entry entry, Changes& changes) const {
  const auto planned = [&](std::string_view at) -> const Entry* {
    const auto change = changes.find(at);
    if (change == changes.end()) {
      return find(at);
    }
    return change->second ? &*change->second : nullptr;
  };
  for (std::string_view parent = parent_of(path); !parent.empty(); parent = parent_of(parent)) {
    if (const Entry* existing = planned(parent)) {
      if (existing->kind != FileKind::kFolder) {
        return in_the_way(parent, "is not a folder, so nothing can be put inside it");
      }
      break;
    }
    changes[std::string(parent)] = Entry{
        .kind = FileKind::kFolder, .mode = kDefaultFolderMode, .modified_ns = entry.modified_ns};
  }
  const Entry* existing = planned(path);
  const bool is_folder = entry.kind == FileKind::kFolder;
  if (existing != nullptr && (existing->kind == FileKind::kFolder) != is_folder) {
    return in_the_way(path, is_folder ? "is a file, and a folder cannot replace it"
                                      : "is a folder, and a file cannot replace it");
  }
  changes[path] = std::move(entry);
  return {};
}

std::optional<std::string> Manifest::resolve(std::string_view path) const {
  std::vector<std::string_view> ahead;
  push_parts(ahead, path);
  std::string reached;
  for (int links = 0; !ahead.empty();) {
    const std::string_view part = ahead.back();
    ahead.pop_back();
    if (part.empty() || part == ".") {
      continue;
    }
    if (part == "..") {
      if (reached.empty()) {
        return std::nullopt;
      }
      reached.resize(parent_of(reached).size());
      continue;
    }
    std::string next = join_path(reached, part);
    const Entry* entry = find(next);
    if (entry == nullptr) {
      return std::nullopt;
    }
    if (entry->kind != FileKind::kLink) {
      reached = std::move(next);
      continue;
    }
    std::string_view target = entry->link_target;
    if (const std::string_view top = sandbox_top_of(target); !top.empty()) {
      target.remove_prefix(std::min(top.size() + 1, target.size()));
      reached.clear();
    }
    if (target.starts_with('/') || ++links > kMaxLinksFollowed) {
      return std::nullopt;
    }
    push_parts(ahead, target);
  }
  return reached;
}

std::string encode(const ManifestRecord& record) {
  std::string out;
  put_number(out, record.is_whole ? 1 : 0);
  put_number(out, record.package_lock ? 1 : 0);
  if (record.package_lock) {
    put_text(out, *record.package_lock);
  }
  for (const auto& [path, entry] : record.changes) {
    put_text(out, path);
    put_number(out, static_cast<std::uint64_t>(tag_of(entry)));
    if (entry) {
      put_entry(out, *entry);
    }
  }
  return out;
}

Result<ManifestRecord> decode(std::string_view bytes) {
  Cursor cursor(bytes);
  ManifestRecord record{.is_whole = cursor.number() == 1};
  if (cursor.number() == 1) {
    record.package_lock = cursor.text();
  }
  while (cursor.has_more()) {
    std::string path = cursor.text();
    record.changes.emplace_hint(record.changes.end(), std::move(path), take_entry(cursor));
  }
  if (cursor.is_broken()) {
    return damaged("its manifest cannot be read");
  }
  return record;
}

}  // namespace sandgate::workspace

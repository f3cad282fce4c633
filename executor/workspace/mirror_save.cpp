// From the volume to the manifest.
#include <algorithm>

#include "executor/workspace/mirror.h"
#include "executor/workspace/paths.h"
#include "executor/workspace/stored_workspace.h"

namespace sandgate::workspace {
namespace {

// A file and a folder of one name would break the manifest.
Status check_places(const Manifest& manifest, const Changes& additions) {
  Changes placed;
  for (const auto& [path, entry] : additions) {
    if (entry) {
      TRY_OK(manifest.place(path, *entry, placed));
    }
  }
  return {};
}

}  // namespace

// Finds what may have changed, without reading any content. A walk leaves all folders unlocked.
class Mirror::Scan {
 public:
  Scan(Mirror& mirror, Tree& tree, Touched touched)
      : mirror_(&mirror), tree_(&tree), touched_(std::move(touched)) {}

  Status run() {
    TRY_OK(tree_->unlock("", kDefaultFolderMode));
    if (touched_.scope == Scope::kTouchedFiles && touched_.paths.empty()) {
      return {};
    }
    if (touched_.scope == Scope::kTouchedFiles && mirror_->locked_folders_.empty()) {
      TRY(const bool is_enough, inspect_touched());
      if (is_enough) {
        return {};
      }
      suspects.clear();
    }
    return walk();
  }

  bool has_walked = false;
  Suspects suspects;
  std::vector<std::string> too_long;

 private:
  Result<bool> inspect_touched() {
    for (const std::string& path : touched_.paths) {
      TRY(std::optional<Node> node, tree_->inspect(path));
      // A write under one name of a hard link is not reported under the others.
      if (path.size() > kMaxPathBytes || (node && node->has_other_names)) {
        return false;
      }
      suspects[path] = std::move(node);
    }
    return true;
  }

  Status walk() {
    has_walked = true;
    for (const std::string& path : touched_.paths) {
      if (const auto known = mirror_->nodes_.find(path); known != mirror_->nodes_.end()) {
        touched_inodes_.insert(known->second.stamp.inode);
      }
    }
    folders_ahead_.emplace_back();
    while (!folders_ahead_.empty()) {
      const std::string folder = std::move(folders_ahead_.back());
      folders_ahead_.pop_back();
      TRY_OK(visit_folder(folder));
    }
    for (auto& [path, node] : mirror_->nodes_) {
      if (!std::exchange(node.is_seen, false)) {
        suspects[path] = std::nullopt;
      }
    }
    return {};
  }

  Status visit_folder(const std::string& folder) {
    TRY(const int opened, tree_->open_folder(folder));
    mirror_->watcher_.watch(opened, folder);
    TRY(const std::vector<std::string> names, tree_->names_in(folder));
    for (const std::string& name : names) {
      const std::string path = join_path(folder, name);
      if (path.size() <= kMaxPathBytes) {
        TRY_OK(visit(path));
      } else if (too_long.empty() || too_long.back() != folder) {
        too_long.push_back(folder);
      }
    }
    return {};
  }

  Status visit(const std::string& path) {
    TRY(std::optional<Node> node, tree_->inspect(path));
    if (!node) {
      return {};
    }
    if (is_locked_folder(node->entry)) {
      TRY_OK(tree_->unlock(path, node->entry.mode));
    }
    if (node->entry.kind == FileKind::kFolder) {
      folders_ahead_.push_back(path);
    }
    if (const auto known = mirror_->nodes_.find(path); known != mirror_->nodes_.end()) {
      known->second.is_seen = true;
      if (is_surely_unchanged(known->second, *node)) {
        return {};
      }
    }
    suspects[path] = std::move(node);
    return {};
  }

  [[nodiscard]] bool is_surely_unchanged(const Node& known, const Node& now) const {
    return touched_.scope != Scope::kAllContent && known.stamp == now.stamp &&
           known.entry.content.size == now.entry.content.size &&
           known.entry.mode == now.entry.mode && !touched_inodes_.contains(now.stamp.inode);
  }

  Mirror* mirror_;
  Tree* tree_;
  Touched touched_;
  std::set<std::uint64_t> touched_inodes_;
  std::vector<std::string> folders_ahead_;
};

Result<executor::SavedChanges> Mirror::save(Writer& writer, std::optional<std::string> package_lock,
                                            Scope least_scope,
                                            const std::set<std::uint64_t>& open_files) {
  Touched touched = watcher_.drain();
  touched.scope = std::max(touched.scope, least_scope);
  for (auto node = nodes_.begin(); !open_files.empty() && node != nodes_.end(); ++node) {
    if (open_files.contains(node->second.stamp.inode)) {
      touched.paths.insert(node->first);
    }
  }
  Tree tree(*volume_);
  Scan scan(*this, tree, std::move(touched));
  TRY_OK(scan.run());

  StoredWorkspace& workspace = writer.workspace();
  executor::SavedChanges saved{.too_long = std::move(scan.too_long)};
  if (!scan.suspects.empty()) {
    TRY(const Usage allowance, workspace.allowance());
    Admission(nodes_, scan.suspects, workspace.usage(), allowance).decide(saved);
  }

  const ContentsBySize moved = large_contents_of(scan.suspects);
  NewPack pack(workspace);
  ManifestRecord record{.package_lock = std::move(package_lock)};
  for (auto& [path, node] : scan.suspects) {
    const bool is_file = node && node->entry.kind == FileKind::kFile;
    if (is_file) {
      TRY(node->entry.content, store_content(tree, path, node->entry, moved, pack));
    }
    const auto known = nodes_.find(path);
    const bool is_new = known == nodes_.end();
    if (node && (is_new || !known->second.entry.looks_like(node->entry))) {
      record.changes[path] = node->entry;
      if (is_file) {
        saved.written.push_back(describe(path, node->entry));
      }
    } else if (!node && !is_new) {
      record.changes[path] = std::nullopt;
    }
    remember(path, node);
  }
  const bool was_overtaken = version_ != writer.version();
  if (was_overtaken) {
    TRY_OK(workspace.view([&](const Manifest& now) { return check_places(now, record.changes); }));
  }
  TRY_OK(pack.finish());
  TRY_OK(writer.commit(record, &pack));
  version_ = was_overtaken ? -1 : writer.version();
  if (scan.has_walked && saved.kept_all()) {
    TRY_OK(lock_folders(tree));
  }
  watcher_.drain();
  return saved;
}

// What a large file that was moved may hold. Small ones are stored again sooner than read twice.
Mirror::ContentsBySize Mirror::large_contents_of(const Suspects& suspects) const {
  constexpr std::int64_t kLargeBytes = 64 * kKiB;
  ContentsBySize contents;
  for (const auto& [path, node] : suspects) {
    const auto known = nodes_.find(path);
    if (known != nodes_.end() && known->second.entry.content.size >= kLargeBytes) {
      contents.emplace(known->second.entry.content.size, known->second.entry.content);
    }
  }
  return contents;
}

Result<Content> Mirror::store_content(Tree& tree, const std::string& path, const Entry& entry,
                                      const ContentsBySize& moved, NewPack& pack) const {
  const ByteSource source = [&](const ByteSink& sink) { return tree.read(path, entry.mode, sink); };
  const auto known = nodes_.find(path);
  const bool has_old_size =
      known != nodes_.end() && known->second.entry.content.size == entry.content.size;
  const auto [first, last] = moved.equal_range(entry.content.size);
  if (has_old_size || first != last) {
    TRY(const ContentHash hash, hash_of(source));
    if (has_old_size && hash == known->second.entry.content.hash) {
      return known->second.entry.content;
    }
    for (auto other = first; other != last; ++other) {
      if (other->second.hash == hash) {
        return other->second;
      }
    }
  }
  return pack.add(source);
}

}  // namespace sandgate::workspace

// From the manifest to the volume.
#include <algorithm>
#include <tuple>
#include <utility>

#include "executor/workspace/mirror.h"
#include "executor/workspace/stored_workspace.h"

namespace sandgate::workspace {

Mirror::Mirror(std::unique_ptr<executor::Volume> volume) : volume_(std::move(volume)) {
  watcher_.watch(volume_->descriptor(), "");
}

void Mirror::rest() {
  // A folder that shuts out its owner could not be watched again.
  if (locked_folders_.empty()) {
    watcher_.stop();
    is_resting_ = true;
  }
}

Status Mirror::wake() {
  if (!std::exchange(is_resting_, false)) {
    return {};
  }
  Tree tree(*volume_);
  TRY_OK(tree.unlock("", kDefaultFolderMode));
  watcher_ = ChangeWatcher();
  watcher_.watch(volume_->descriptor(), "");
  for (const auto& [path, node] : nodes_) {
    if (node.entry.kind == FileKind::kFolder) {
      TRY(const int folder, tree.open_folder(path));
      watcher_.watch(folder, path);
    }
  }
  return {};
}

Result<bool> Mirror::is_empty() {
  Tree tree(*volume_);
  TRY_OK(tree.unlock("", kDefaultFolderMode));
  TRY(const std::vector<std::string> names, tree.names_in(""));
  return names.empty();
}

Status Mirror::restore(const Writer& writer) {
  if (version_ == writer.version()) {
    return {};
  }
  Tree tree(*volume_);
  for (const std::string& path : locked_folders_) {
    TRY_OK(tree.unlock(path, nodes_.at(path).entry.mode));
  }
  Difference difference =
      writer.workspace().view([&](const Manifest& manifest) { return compare_with(manifest); });
  // Backwards, so that a folder is empty when its turn comes.
  for (auto path = difference.stale.rbegin(); path != difference.stale.rend(); ++path) {
    TRY_OK(tree.remove(*path, nodes_.at(*path).entry.kind));
    remember(*path, std::nullopt);
  }
  TRY_OK(create_missing(tree, writer.workspace(), difference));
  TRY_OK(lock_folders(tree));
  watcher_.drain();
  version_ = writer.version();
  return {};
}

Mirror::Difference Mirror::compare_with(const Manifest& manifest) {
  Difference difference;
  auto node = nodes_.begin();
  for (const auto& [path, entry] : manifest.entries()) {
    for (; node != nodes_.end() && node->first < path; ++node) {
      difference.stale.push_back(node->first);
    }
    if (node == nodes_.end() || node->first != path) {
      difference.missing.emplace_back(path, entry);
      continue;
    }
    Entry& present = (node++)->second.entry;
    if (present.looks_like(entry)) {
      present.content = entry.content;  // Compaction may have moved it.
      continue;
    }
    if (present.kind != FileKind::kFolder || entry.kind != FileKind::kFolder) {
      difference.stale.push_back(path);
    }
    difference.missing.emplace_back(path, entry);
  }
  for (; node != nodes_.end(); ++node) {
    difference.stale.push_back(node->first);
  }
  return difference;
}

Status Mirror::create_missing(Tree& tree, const StoredWorkspace& workspace,
                              Difference& difference) {
  // Folders are in no pack, so they stay in front and in order. Each pack is then read once.
  const auto by_place = [](const auto& a, const auto& b) {
    return std::tie(a.second.content.pack, a.second.content.offset, a.first) <
           std::tie(b.second.content.pack, b.second.content.offset, b.first);
  };
  std::sort(difference.missing.begin(), difference.missing.end(), by_place);
  PackReader reader = workspace.reader(PackReader::Fetch::kAhead);
  for (const auto& [path, entry] : difference.missing) {
    TRY_OK(create(tree, path, entry, reader));
  }
  return {};
}

Status Mirror::create(Tree& tree, const std::string& path, const Entry& entry, PackReader& reader) {
  if (nodes_.contains(path)) {  // A folder whose mode changed.
    TRY_OK(tree.unlock(path, entry.mode));
  } else {
    TRY_OK(tree.create(path, entry,
                       [&](const ByteSink& sink) { return reader.read(entry.content, sink); }));
  }
  if (entry.kind == FileKind::kFolder) {
    TRY(const int folder, tree.open_folder(path));
    watcher_.watch(folder, path);
  }
  TRY(const std::optional<Node> created, tree.inspect(path));
  remember(path, Node{.entry = entry, .stamp = created ? created->stamp : Stamp{}});
  return {};
}

Status Mirror::lock_folders(Tree& tree) {
  for (auto path = locked_folders_.rbegin(); path != locked_folders_.rend(); ++path) {
    TRY_OK(tree.set_mode(*path, nodes_.at(*path).entry.mode));
  }
  return {};
}

void Mirror::remember(const std::string& path, const std::optional<Node>& node) {
  if (node && is_locked_folder(node->entry)) {
    locked_folders_.insert(path);
  } else {
    locked_folders_.erase(path);
  }
  if (node) {
    nodes_[path] = *node;
  } else {
    nodes_.erase(path);
  }
}

}  // namespace sandgate::workspace

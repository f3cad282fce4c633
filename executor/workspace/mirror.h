// A workspace laid out in a volume, and kept in step with its manifest in both directions.
#pragma once

#include <map>
#include <set>

#include "executor/volume.h"
#include "executor/workspace/admission.h"
#include "executor/workspace/change_watcher.h"
#include "executor/workspace/tree.h"

namespace sandgate::workspace {

class NewPack;
class StoredWorkspace;
class Writer;

// Used only under the workspace's Writer. After an error, drop it.
class Mirror {
 public:
  // `volume` is empty.
  explicit Mirror(std::unique_ptr<executor::Volume> volume);

  [[nodiscard]] executor::Volume& volume() const { return *volume_; }

  // Brings the volume to the writer's version, touching only what differs.
  Status restore(const Writer& writer);
  // Commits what changed in the volume since restore(), looking at `least_scope` or more, and at
  // the inodes in `open_files`. Unless all was kept, the mirror is then of no more use. If it was
  // never restored and the workspace has got content meanwhile, its changes are laid over that.
  Result<executor::SavedChanges> save(Writer& writer, std::optional<std::string> package_lock,
                                      Scope least_scope, const std::set<std::uint64_t>& open_files);
  // Nothing may change in the volume from rest() until wake().
  void rest();
  Status wake();
  // Whether nothing has happened in the volume since it was restored or saved.
  bool is_untouched() { return !watcher_.has_news(); }
  // Whether the volume holds nothing, whatever it held in between.
  Result<bool> is_empty();

 private:
  class Scan;

  struct Difference {
    std::vector<std::string> stale;
    std::vector<std::pair<std::string, Entry>> missing;
  };

  Difference compare_with(const Manifest& manifest);
  Status create_missing(Tree& tree, const StoredWorkspace& workspace, Difference& difference);
  Status create(Tree& tree, const std::string& path, const Entry& entry, PackReader& reader);
  Status lock_folders(Tree& tree);
  void remember(const std::string& path, const std::optional<Node>& node);

  using ContentsBySize = std::multimap<std::int64_t, Content>;
  [[nodiscard]] ContentsBySize large_contents_of(const Suspects& suspects) const;
  Result<Content> store_content(Tree& tree, const std::string& path, const Entry& entry,
                                const ContentsBySize& moved, NewPack& pack) const;

  std::unique_ptr<executor::Volume> volume_;
  ChangeWatcher watcher_;
  Nodes nodes_;               // What the volume held at `version_`.
  std::int64_t version_ = 0;  // -1 if the volume is like no version.
  bool is_resting_ = false;
  std::set<std::string> locked_folders_;
};

}  // namespace sandgate::workspace

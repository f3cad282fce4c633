// Users' named folders of files: encrypted at rest, and plain only in a private tmpfs while code
// runs on them. A workspace is made by its first write; until then it reads as empty. One with a
// temporary name is deleted when it has not been used for a while.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "common/result.h"

namespace sandgate::executor {

class Edit;
class Volume;

struct WorkspaceRef {
  std::string user_id;
  std::string name;
};

struct WorkspaceInfo {
  std::string name;
  std::int64_t bytes = 0;    // As the quota counts them: each file in whole pages.
  std::int64_t entries = 0;  // Files, folders and links.
  UnixMillis created_at = 0;
  UnixMillis updated_at = 0;
  std::optional<UnixMillis> expires_at;  // Only a temporary workspace has one. Any use moves it.
};

enum class FileKind : std::uint8_t { kFile, kFolder, kLink };

struct WorkspaceFile {
  std::string path;  // Relative, with "/" between its parts.
  FileKind kind = FileKind::kFile;
  std::int64_t size = 0;
  std::uint32_t mode = 0;
  UnixMillis modified_at = 0;
  std::string link_target;
};

struct FileQuery {
  std::string prefix;
  std::string after;  // A path; the list starts behind it.
  std::size_t limit = SIZE_MAX;
  bool with_folders = false;
};

// What a write does when its path is taken.
enum class IfExists : std::uint8_t { kReplace, kRefuse };

struct WrittenFile {
  WorkspaceFile file;
  bool replaced = false;
};

struct ImportOptions {
  std::string folder;         // Where to unpack; empty for the top.
  std::string name_encoding;  // Of names that the archive does not mark as UTF-8, such as "CP932".
  // Told of the memory that the list of entries takes as it grows; an error ends the import. May be
  // empty.
  std::function<Status(std::int64_t)> hold_memory;
};

struct ImportSummary {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::vector<std::string> replaced;
};

struct SavedChanges {
  std::vector<WorkspaceFile> written;   // Regular files made or changed, by path.
  std::vector<std::string> over_quota;  // Paths that were not kept, for lack of room.
  std::vector<std::string> too_long;    // Folders with content that was not kept, for its path.
  // Paths that the run moved, removed or replaced, and that stay as they were before it.
  std::vector<std::string> undone;

  [[nodiscard]] bool kept_all() const {
    return over_quota.empty() && too_long.empty() && undone.empty();
  }
};

using ByteSink = std::function<Status(std::string_view)>;
// Hands all its bytes to the sink, piece by piece.
using ByteSource = std::function<Status(const ByteSink&)>;

// The sole right to write one workspace, with its files laid out in a volume. Dropping it without
// save() forgets what was changed in the volume.
class Checkout {
 public:
  virtual ~Checkout() = default;
  virtual Volume& volume() = 0;
  [[nodiscard]] virtual std::string package_lock() const = 0;
  // Commits the volume's changes durably. Call it at most once, when nothing runs in the volume.
  // `open_files` are the inodes that may have changed without a trace.
  virtual Result<SavedChanges> save(const std::string& package_lock,
                                    const std::set<std::uint64_t>& open_files) = 0;
};

// One session's way to a workspace. For one thread at a time, and it must outlive its checkouts.
class WorkingCopy {
 public:
  virtual ~WorkingCopy() = default;
  // A kept volume is brought up to date, so nothing may be running in it. `should_stop` is asked
  // while waiting, and may be empty.
  virtual Result<std::unique_ptr<Checkout>> check_out(const std::function<bool()>& should_stop) = 0;

  // Between checkouts: whether the last one's volume is kept for the next. It is not if some of
  // its changes could not be saved.
  [[nodiscard]] virtual bool has_volume() const = 0;
  [[nodiscard]] virtual std::int64_t bytes() const = 0;
  // Between checkouts: whether code has been seen to change the kept volume.
  virtual bool has_changes() = 0;
  // Stops watching the volume until the next checkout, since a user gets few inotify instances.
  virtual void rest() = 0;
};

// Thread-safe. Reads serve the last commit and never wait. Writers to one workspace queue for a
// bounded time and then get kConflict. A write is atomic, and on disk when it returns. Stored data
// that fails its check is kCorrupt; a passed quota is kTooLarge. A user's uploads and imports
// queue too, and then get kRateLimited. Lack of room on the disk is kUnavailable, "disk_full".
class Workspaces {
 public:
  virtual ~Workspaces() = default;

  virtual Result<std::vector<WorkspaceInfo>> list(const std::string& user_id) = 0;  // By name.
  // kNotFound if it was never written.
  virtual Status remove(const WorkspaceRef& workspace) = 0;
  virtual Status erase_user(const std::string& user_id) = 0;

  // By path.
  virtual Result<std::vector<WorkspaceFile>> files(const WorkspaceRef& workspace,
                                                   const FileQuery& query) = 0;
  // Follows links that stay inside the workspace. `on_found` is called before the first bytes.
  virtual Status read(const WorkspaceRef& workspace, const std::string& path,
                      const std::function<Status(const WorkspaceFile&)>& on_found,
                      const ByteSink& sink) = 0;
  // Makes the folders above the file. A refusal to replace is kConflict with the reason
  // "file_exists". It comes before the source is read, unless another writer takes the path later.
  virtual Result<WrittenFile> write(const WorkspaceRef& workspace, const std::string& path,
                                    const ByteSource& source, IfExists if_exists) = 0;
  Result<WrittenFile> write(const WorkspaceRef& workspace, const std::string& path,
                            const ByteSource& source) {
    return write(workspace, path, source, IfExists::kReplace);
  }
  // A folder goes with all that it holds.
  virtual Status remove_file(const WorkspaceRef& workspace, const std::string& path) = 0;

  virtual Status export_zip(const WorkspaceRef& workspace, const ByteSink& sink) = 0;
  // Takes zip, or tar with any common compression. Stores all of it or nothing.
  virtual Result<ImportSummary> import_archive(const WorkspaceRef& workspace,
                                               const ImportOptions& options,
                                               const ByteSource& source) = 0;

  // `account_id` is whose share of the memory a checkout takes. A copy that `keeps_volume` has one
  // to itself; the others share those of recently used workspaces.
  virtual std::unique_ptr<WorkingCopy> open_copy(const WorkspaceRef& workspace,
                                                 const std::string& account_id,
                                                 bool keeps_volume) = 0;
  virtual Result<std::unique_ptr<Edit>> edit(const WorkspaceRef& workspace,
                                             const std::function<bool()>& should_stop) = 0;
  // `listener` is called by remove(), even for a workspace that was never written, and with an
  // empty name by erase_user(). Set it while nothing else uses this object.
  virtual void on_removal(std::function<Status(const WorkspaceRef&)> listener) = 0;
};

// 1 to 128 bytes of UTF-8, with no slash or control character.
Status check_workspace_name(std::string_view name);

// "tmp_" and an id of 24 letters and digits. Making a name stores nothing.
std::string new_temporary_workspace_name();
bool is_temporary_workspace_name(std::string_view name);

// Of a machine's home. It too is stored only once it holds something, but does not expire.
constexpr std::string_view kMachineWorkspacePrefix = "e2b-sandbox:";

}  // namespace sandgate::executor

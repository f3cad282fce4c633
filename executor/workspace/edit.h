// A workspace for a sandbox that has no volume on this machine: its files are read and written one
// by one.
#pragma once

#include <map>

#include "executor/workspace/workspaces.h"

namespace sandgate::executor {

// The sole right to write one workspace. Dropping it without commit() changes nothing.
class Edit {
 public:
  struct Listed {
    WorkspaceFile file;
    std::string version;  // It differs whenever anything about the entry does.
  };
  using Listing = std::map<std::string, Listed>;

  virtual ~Edit() = default;

  // These three tell of the last commit. The listing has folders too.
  [[nodiscard]] virtual Listing listing() const = 0;
  [[nodiscard]] virtual std::string package_lock() const = 0;
  virtual Status read(const std::string& path, const ByteSink& sink) = 0;

  // A folder goes with all that it holds. All removals come before the first put().
  virtual void remove(const std::string& path) = 0;
  // `content` is for a regular file, and has `file.size` bytes. Whatever cannot be stored, for its
  // path or for a quota, is kTooLarge.
  virtual Status put(const WorkspaceFile& file, const ByteSource& content) = 0;
  // Stores all the changes durably, or none.
  virtual Result<SavedChanges> commit(const std::string& package_lock) = 0;
};

}  // namespace sandgate::executor

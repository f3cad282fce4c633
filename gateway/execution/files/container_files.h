// The files of a container: those of its workspace, with ids, and with who put them there.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/execution/files/file_store.h"

namespace sandgate::execution {

constexpr std::string_view kContainerFolder = "/mnt/data/";

struct ContainerFile {
  std::string id;
  std::string path;  // Relative to kContainerFolder.
  std::int64_t size = 0;
  UnixMillis modified_at = 0;
  bool is_uploaded = false;
  std::string original;  // From add_stored() and add_once(): the id of what it is a copy of.
};

// It holds the path, so a file has its id as soon as code has made it.
std::string container_file_id(std::string_view container_id, std::string_view path);

// Thread-safe.
class ContainerFiles {
 public:
  using Workspace = executor::WorkspaceRef;

  ContainerFiles(Database& database, Keyring& keyring, executor::Workspaces& workspaces,
                 FileStore& store)
      : database_(database), keyring_(keyring), workspaces_(workspaces), store_(store) {}

  // Never replaces a file: a name that is taken gets a number.
  Result<ContainerFile> add(const Workspace& container, const std::string& filename,
                            const executor::ByteSource& content);
  // Copies stored files in, or none if one is not found. Clients name them again in every turn, so
  // a copy stays as it is, and needs its original no longer.
  enum class Removed : std::uint8_t { kStaysAway, kComesBack };
  Result<std::vector<ContainerFile>> add_stored(const Workspace& container,
                                                const std::vector<std::string>& file_ids,
                                                Removed removed = Removed::kComesBack);
  // Likewise for content that comes with every turn. `id` stands for that content. Nothing if code
  // has moved or removed the copy.
  Result<std::optional<ContainerFile>> add_once(const Workspace& container, const std::string& id,
                                                const std::string& filename,
                                                std::string_view content);

  executor::ByteSource content_of(const Workspace& container, const std::string& path);
  Result<ContainerFile> get(const Workspace& container, const std::string& id);
  Result<Page<ContainerFile>> list(const Workspace& container, const PageQuery& query);
  Result<std::set<std::string>> paths_in(const Workspace& container);
  Status remove(const Workspace& container, const std::string& id);
  Status forget_uploads(const Workspace& container);

 private:
  struct Upload {
    std::string path;
    std::string file_id;
  };

  Result<std::string> hash_of(const Workspace& container, std::string_view path = {});
  Result<std::vector<Upload>> uploads_of(const Workspace& container);
  Result<ContainerFile> at_path(const Workspace& container, const std::string& path);
  Result<ContainerFile> copy_of(const Workspace& container, const std::vector<Upload>& uploads,
                                const std::string& file_id);
  Result<ContainerFile> place(const Workspace& container, const std::string& filename,
                              const executor::ByteSource& content, const std::string& file_id);

  Database& database_;
  Keyring& keyring_;
  executor::Workspaces& workspaces_;
  FileStore& store_;
};

}  // namespace sandgate::execution

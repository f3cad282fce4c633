// The vendors' containers. A container is a workspace, and its id is that workspace's name: one
// that create() made, a conversation's temporary one, or any other that holds files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/caller.h"
#include "common/keyring.h"
#include "gateway/execution/code_runner.h"
#include "gateway/execution/files/container_files.h"
#include "gateway/execution/files/page.h"

namespace sandgate::execution {

class WorkspaceAccess;

struct Container {
  executor::WorkspaceRef workspace;
  std::string name;
  UnixMillis created_at = 0;
  UnixMillis last_active_at = 0;
  std::optional<Millis> lifetime;  // Without use. Only a recorded container has one.
  std::optional<std::int64_t> memory_bytes;
  bool forbids_network = false;

  [[nodiscard]] const std::string& id() const { return workspace.name; }
};

struct NewContainer {
  std::string name;
  Millis lifetime = 0;
  std::optional<std::int64_t> memory_bytes;
  bool forbids_network = false;
};

// Whether Sandgate chose this name, for a container or a conversation.
bool is_container_id(std::string_view workspace);

// Thread-safe. A container of another user, or one that has expired, is kNotFound.
class Containers {
 public:
  // All of these must outlive it.
  struct Parts {
    Database& database;
    Keyring& keyring;
    executor::Workspaces& workspaces;
    WorkspaceAccess& access;
    FileStore& files;
    CodeRunner& runner;
  };

  // `temporary_lifetime` is that of a conversation's workspace.
  Containers(const Parts& parts, Millis temporary_lifetime)
      : parts_(parts),
        temporary_lifetime_(temporary_lifetime),
        files_(parts.database, parts.keyring, parts.workspaces, parts.files) {}

  Result<Container> create(const std::string& user_id, const NewContainer& wanted);
  // Counts as use.
  Result<Container> open(const Caller& caller, const std::string& id);
  // For a model's code, which may be the first to use a workspace. But a name that has the form of
  // a vendor's id must exist, and so must a temporary one that the client gave as a container's id.
  Result<Container> open_for_code(const Caller& caller, const std::string& workspace,
                                  bool is_given_as_id);
  // Starts its lifetime anew. This is also what makes a conversation's workspace a container
  // before it holds any file.
  void note_use(Container& container);
  // An empty `name` stands for all.
  Result<Page<Container>> list(const std::string& user_id, const PageQuery& query,
                               const std::string& name);

  // Before code runs. Refuses a container that forbids the network if its code could reach a host.
  Status check_network(const Caller& caller, const Container& container);
  // A stored file that has what code wrote, and lasts as long as a conversation's workspace.
  Result<StoredFile> copy_out(const Container& container, const FileInfo& file);
  // What it asked for, within what the operator allows.
  [[nodiscard]] std::optional<std::int64_t> memory_of(const Container& container) const;

  Status remove(const executor::WorkspaceRef& workspace);
  Status remove_expired();
  // Their files go with the user's other workspaces.
  Status erase_user(const std::string& user_id);

  ContainerFiles& files() { return files_; }

 private:
  enum class IfEmpty : std::uint8_t { kRefuse, kAccept };

  Result<Container> find(const Caller& caller, const std::string& id, IfEmpty if_empty);
  Result<Container> container_of(const std::string& user_id, const Row& row);
  Result<std::string> name_hash(const std::string& user_id, const std::string& name);
  Status forget(const executor::WorkspaceRef& workspace);

  Parts parts_;
  Millis temporary_lifetime_;
  ContainerFiles files_;
};

}  // namespace sandgate::execution

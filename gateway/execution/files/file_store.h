// The files of /v1/files. Their content lies in hidden workspaces of their user, called shelves,
// and so shares the workspaces' encryption, quota, storage and backups.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/keyring.h"
#include "executor/workspace/workspaces.h"
#include "gateway/execution/files/page.h"

namespace sandgate::execution {

struct FileDetails {
  std::string filename;
  std::string mime;
  std::string purpose;
  std::optional<Millis> lifetime;  // Without one it stays until it is deleted.
};

struct StoredFile {
  std::string id;
  std::string filename;
  std::string mime;
  std::string purpose;
  std::int64_t size = 0;
  UnixMillis created_at = 0;
  std::optional<UnixMillis> expires_at;
  std::string shelf;
};

struct LoadedFile {
  StoredFile file;
  std::string bytes;
};

struct IncomingFile {
  std::optional<std::int64_t> most_bytes;  // If it is known.
  executor::ByteSource content;
};

// Some clients tell an id from a file's content by the way in which their vendor begins it.
enum class FileIdStyle : std::uint8_t { kOpenAi, kAnthropic };

bool is_shelf_name(std::string_view workspace);
// A name that a client sent, made fit to be that of a file in a workspace.
std::string plain_filename(std::string_view sent);

// Thread-safe. A file of another user, or one that has expired, is kNotFound.
class FileStore {
 public:
  struct ShelfSize {
    std::int64_t bytes = 0;
    std::int64_t files = 0;
  };

  // `shelf_size` is the quota of one workspace.
  FileStore(Database& database, Keyring& keyring, executor::Workspaces& workspaces,
            ShelfSize shelf_size)
      : database_(database), keyring_(keyring), workspaces_(workspaces), shelf_size_(shelf_size) {}

  // `describe` is asked once the content has been read, since a form can end with the details.
  Result<StoredFile> add(const std::string& user_id, FileIdStyle style, const IncomingFile& file,
                         const std::function<Result<FileDetails>()>& describe);
  // Keeps the content only while `use` runs, which can read it any number of times.
  Status spool(const std::string& user_id, const IncomingFile& file,
               const std::function<Status(const executor::ByteSource&)>& use);

  Result<StoredFile> get(const std::string& user_id, const std::string& id);
  // An empty `purpose` stands for all.
  Result<Page<StoredFile>> list(const std::string& user_id, const PageQuery& query,
                                const std::string& purpose);
  executor::ByteSource content_of(const std::string& user_id, const StoredFile& file);
  // kTooLarge past `max_bytes`.
  Result<LoadedFile> load(const std::string& user_id, const std::string& id,
                          std::int64_t max_bytes);

  Status remove(const std::string& user_id, const std::string& id);
  // Also finishes the uploads and deletions that a crash cut off.
  Status remove_expired();
  // The shelves go with the user's other workspaces.
  Status erase_user(const std::string& user_id);

 private:
  Result<StoredFile> reserve(const std::string& user_id, FileIdStyle style,
                             std::optional<std::int64_t> most_bytes);
  Result<std::string> choose_shelf(Transaction& tx, const std::string& user_id,
                                   std::int64_t bytes) const;
  Status write_content(const std::string& user_id, const executor::ByteSource& content,
                       StoredFile& file);
  Status publish(const std::string& user_id, FileDetails details, StoredFile& file);
  Result<StoredFile> file_of(const std::string& user_id, const Row& row);
  Status discard(const std::string& user_id, const StoredFile& file);
  void try_to_discard(const std::string& user_id, const StoredFile& file);
  Status forget_old_ids();

  Database& database_;
  Keyring& keyring_;
  executor::Workspaces& workspaces_;
  ShelfSize shelf_size_;
};

// For deleting what may be gone already.
inline Status unless_missing(Status status) {
  return !status && status.error().code == Code::kNotFound ? Status() : status;
}

}  // namespace sandgate::execution

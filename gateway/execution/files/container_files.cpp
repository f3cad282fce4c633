#include "gateway/execution/files/container_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "common/text.h"

namespace sandgate::execution {
namespace {

constexpr int kMostNamesakes = 1000;
constexpr std::string_view kUploadContext = "container/upload";

// The hash keeps apart the files that have the same path in different containers.
std::string id_prefix_in(std::string_view container_id) {
  constexpr std::size_t kHashBytes = 6;
  return "cfile_" + to_hex(blake2b(container_id).substr(0, kHashBytes));
}

Failure no_such_container_file() {
  return fail(Code::kNotFound, "The container has no file with this id.", "file_not_found");
}

ContainerFile container_file_of(const executor::WorkspaceRef& container,
                                const executor::WorkspaceFile& file, bool is_uploaded) {
  return {.id = container_file_id(container.name, file.path),
          .path = file.path,
          .size = file.size,
          .modified_at = file.modified_at,
          .is_uploaded = is_uploaded};
}

// "sales.csv", then "sales-2.csv". It leaves room for the number in the 255 bytes of a name.
std::string numbered_name(std::string_view filename, int number) {
  constexpr std::size_t kLongestStem = 230;
  constexpr std::size_t kLongestExtension = 16;
  std::size_t dot = filename.rfind('.');
  if (dot == std::string_view::npos || dot == 0 || filename.size() - dot > kLongestExtension) {
    dot = filename.size();
  }
  return fmt::format("{}{}{}", utf8_head(filename.substr(0, dot), kLongestStem),
                     number == 1 ? "" : fmt::format("-{}", number), filename.substr(dot));
}

}  // namespace

std::string container_file_id(std::string_view container_id, std::string_view path) {
  return id_prefix_in(container_id) + to_hex(path);
}

Result<std::string> ContainerFiles::hash_of(const Workspace& container, std::string_view path) {
  TRY(const SecretKey key, keyring_.key_of(container.user_id));
  return keyed_hash(key.derive("container/uploads"), fmt::format("{}/{}", container.name, path));
}

Result<std::vector<ContainerFiles::Upload>> ContainerFiles::uploads_of(const Workspace& container) {
  TRY(const std::string hash, hash_of(container));
  TRY(const std::vector<Row> rows, database_.read([&](Transaction& tx) {
    return tx.query(
        "SELECT sealed_path, file_id FROM container_uploads "
        "WHERE user_id = ?1 AND container_hash = ?2",
        {container.user_id, Blob{hash}});
  }));
  std::vector<Upload> uploads;
  for (const Row& row : rows) {
    TRY(std::string path, keyring_.unseal(container.user_id, kUploadContext, row.blob(0)));
    uploads.push_back({std::move(path), row.text(1)});
  }
  return uploads;
}

Result<ContainerFile> ContainerFiles::at_path(const Workspace& container, const std::string& path) {
  TRY(const auto found, workspaces_.files(container, {.prefix = path, .limit = 1}));
  if (found.empty() || found[0].path != path || found[0].kind != executor::FileKind::kFile) {
    return no_such_container_file();
  }
  return container_file_of(container, found[0], false);
}

Result<ContainerFile> ContainerFiles::place(const Workspace& container, const std::string& filename,
                                            const executor::ByteSource& content,
                                            const std::string& file_id) {
  Result<executor::WrittenFile> written;
  int number = 0;
  do {
    written = workspaces_.write(container, numbered_name(filename, ++number), content,
                                executor::IfExists::kRefuse);
  } while (!written && written.error().reason == "file_exists" && number < kMostNamesakes);
  TRY_OK(written);
  const std::string& path = written->file.path;
  TRY(const std::string container_hash, hash_of(container));
  TRY(const std::string path_hash, hash_of(container, path));
  TRY(const std::string sealed, keyring_.seal(container.user_id, kUploadContext, path));
  TRY_OK(database_.write([&](Transaction& tx) {
    return tx.execute(
        "INSERT INTO container_uploads (user_id, container_hash, path_hash, file_id, sealed_path) "
        "VALUES (?1, ?2, ?3, ?4, ?5) "
        "ON CONFLICT (user_id, container_hash, path_hash) DO UPDATE SET file_id = ?4",
        {container.user_id, Blob{container_hash}, Blob{path_hash}, file_id, Blob{sealed}});
  }));
  return container_file_of(container, written->file, true);
}

Result<ContainerFile> ContainerFiles::add(const Workspace& container, const std::string& filename,
                                          const executor::ByteSource& content) {
  return place(container, filename, content, "");
}

Result<ContainerFile> ContainerFiles::copy_of(const Workspace& container,
                                              const std::vector<Upload>& uploads,
                                              const std::string& file_id) {
  for (const Upload& upload : uploads) {
    if (upload.file_id != file_id) {
      continue;
    }
    Result<ContainerFile> copy = at_path(container, upload.path);
    if (copy) {
      copy->is_uploaded = true;
      copy->original = file_id;
    }
    if (copy || copy.error().code != Code::kNotFound) {
      return copy;
    }
  }
  return no_such_container_file();
}

Result<std::vector<ContainerFile>> ContainerFiles::add_stored(
    const Workspace& container, const std::vector<std::string>& file_ids, Removed removed) {
  std::vector<ContainerFile> copies;
  if (file_ids.empty()) {
    return copies;
  }
  TRY(const std::vector<Upload> uploads, uploads_of(container));
  std::vector<StoredFile> originals;
  std::set<std::string_view> seen;
  for (const std::string& id : file_ids) {
    if (!seen.insert(id).second) {
      continue;
    }
    const bool was_copied = std::ranges::find(uploads, id, &Upload::file_id) != uploads.end();
    if (Result<ContainerFile> copy = copy_of(container, uploads, id)) {
      copies.push_back(std::move(*copy));
    } else if (copy.error().code != Code::kNotFound) {
      return Failure(copy.error());
    } else if (was_copied && removed == Removed::kStaysAway) {
      continue;
    } else if (Result<StoredFile> original = store_.get(container.user_id, id)) {
      originals.push_back(std::move(*original));
    } else if (!was_copied || original.error().code != Code::kNotFound) {
      return Failure(original.error());
    }
  }
  for (const StoredFile& original : originals) {
    TRY(copies.emplace_back(), place(container, original.filename,
                                     store_.content_of(container.user_id, original), original.id));
    copies.back().original = original.id;
  }
  return copies;
}

Result<std::optional<ContainerFile>> ContainerFiles::add_once(const Workspace& container,
                                                              const std::string& id,
                                                              const std::string& filename,
                                                              std::string_view content) {
  // The id may tell of the content, and this column is not encrypted.
  TRY(const std::string hash, hash_of(container, id));
  TRY(const std::vector<Upload> uploads, uploads_of(container));
  Result<ContainerFile> copy = copy_of(container, uploads, to_hex(hash));
  if (!copy && copy.error().code == Code::kNotFound) {
    if (std::ranges::find(uploads, to_hex(hash), &Upload::file_id) != uploads.end()) {
      return std::nullopt;
    }
    const auto source = [content](const executor::ByteSink& sink) { return sink(content); };
    copy = place(container, plain_filename(filename), source, to_hex(hash));
  }
  if (copy) {
    copy->original = id;
  }
  return copy;
}

executor::ByteSource ContainerFiles::content_of(const Workspace& container,
                                                const std::string& path) {
  return [this, container, path](const executor::ByteSink& sink) {
    return workspaces_.read(
        container, path, [](const executor::WorkspaceFile&) { return Status(); }, sink);
  };
}

Result<ContainerFile> ContainerFiles::get(const Workspace& container, const std::string& id) {
  const std::string prefix = id_prefix_in(container.name);
  const auto path = id.starts_with(prefix) ? from_hex(id.substr(prefix.size())) : std::nullopt;
  if (!path) {
    return no_such_container_file();
  }
  TRY(ContainerFile file, at_path(container, *path));
  TRY(const std::vector<Upload> uploads, uploads_of(container));
  file.is_uploaded = std::ranges::find(uploads, *path, &Upload::path) != uploads.end();
  return file;
}

Result<Page<ContainerFile>> ContainerFiles::list(const Workspace& container,
                                                 const PageQuery& query) {
  using executor::WorkspaceFile;
  TRY(std::vector<WorkspaceFile> files, workspaces_.files(container, {}));
  TRY(const std::vector<Upload> uploads, uploads_of(container));
  std::erase_if(files, [](const auto& file) { return file.kind != executor::FileKind::kFile; });
  std::ranges::stable_sort(files, {}, &WorkspaceFile::modified_at);
  if (!query.is_oldest_first) {
    std::ranges::reverse(files);
  }
  // If the last file of the page before is gone, its client is deleting as it goes.
  const std::string prefix = id_prefix_in(container.name);
  const std::string after =
      from_hex(query.after.substr(std::min(prefix.size(), query.after.size()))).value_or("");
  auto next = std::ranges::find(files, after, &WorkspaceFile::path);
  next = next == files.end() ? files.begin() : next + 1;

  Page<ContainerFile> page{.has_more = files.end() - next > query.limit};
  for (; next != files.end() && std::ssize(page.items) < query.limit; ++next) {
    const bool is_uploaded = std::ranges::find(uploads, next->path, &Upload::path) != uploads.end();
    page.items.push_back(container_file_of(container, *next, is_uploaded));
  }
  return page;
}

Result<std::set<std::string>> ContainerFiles::paths_in(const Workspace& container) {
  TRY(std::vector<executor::WorkspaceFile> files, workspaces_.files(container, {}));
  std::set<std::string> paths;
  for (executor::WorkspaceFile& file : files) {
    if (file.kind == executor::FileKind::kFile) {
      paths.insert(std::move(file.path));
    }
  }
  return paths;
}

Status ContainerFiles::remove(const Workspace& container, const std::string& id) {
  TRY(const ContainerFile file, get(container, id));
  TRY_OK(workspaces_.remove_file(container, file.path));
  TRY(const std::string container_hash, hash_of(container));
  TRY(const std::string path_hash, hash_of(container, file.path));
  TRY_OK(database_.write([&](Transaction& tx) {
    return tx.execute(
        "DELETE FROM container_uploads "
        "WHERE user_id = ?1 AND container_hash = ?2 AND path_hash = ?3",
        {container.user_id, Blob{container_hash}, Blob{path_hash}});
  }));
  return {};
}

Status ContainerFiles::forget_uploads(const Workspace& container) {
  TRY(const std::string hash, hash_of(container));
  const auto forget = [&](Transaction& tx) {
    return tx.execute("DELETE FROM container_uploads WHERE user_id = ?1 AND container_hash = ?2",
                      {container.user_id, Blob{hash}});
  };
  TRY_OK(database_.write(forget, Durability::kLazy));
  return {};
}

}  // namespace sandgate::execution

#include <fmt/core.h>

#include <algorithm>

#include "common/keyring.h"
#include "common/text.h"
#include "executor/workspace/archive.h"
#include "executor/workspace/manifest_cache.h"
#include "executor/workspace/paths.h"
#include "executor/workspace/stored_edit.h"
#include "executor/workspace/upkeep.h"
#include "executor/workspace/warm_pool.h"

namespace sandgate::workspace {
namespace {

using executor::IfExists;
using executor::WorkspaceFile;
using executor::WorkspaceRef;
using Handle = ManifestCache::Handle;

std::string name_hash(const SecretKey& user_key, const std::string& name) {
  return keyed_hash(user_key.derive("workspace/names"), name);
}

std::string name_context(const std::string& id) { return "workspace/name/" + id; }

Failure no_such_file(const WorkspaceRef& workspace, std::string_view path) {
  return fail(Code::kNotFound,
              fmt::format("There is no file '{}' in the workspace '{}'.", repair_utf8(path),
                          workspace.name),
              "file_not_found");
}

Status check_replacing(const Manifest& manifest, const std::string& path, IfExists if_exists) {
  if (if_exists == IfExists::kRefuse && manifest.find(path) != nullptr) {
    return fail(Code::kConflict, fmt::format("The workspace already has '{}'.", path),
                "file_exists");
  }
  return {};
}

std::vector<WorkspaceFile> select_files(const Manifest& manifest,
                                        const executor::FileQuery& query) {
  const Entries& entries = manifest.entries();
  auto next = query.after < query.prefix ? entries.lower_bound(query.prefix)
                                         : entries.upper_bound(query.after);
  std::vector<WorkspaceFile> files;
  for (; next != entries.end() && next->first.starts_with(query.prefix); ++next) {
    if (files.size() == query.limit) {
      break;
    }
    if (query.with_folders || next->second.kind != FileKind::kFolder) {
      files.push_back(describe(next->first, next->second));
    }
  }
  return files;
}

// Commits entries that a client sent, whose content is in `pack`. Gives the paths that they
// replace.
Result<std::vector<std::string>> commit_entries(StoredWorkspace& workspace,
                                                const ArchiveEntries& entries, NewPack& pack,
                                                IfExists if_exists) {
  const Options& options = workspace.storage().options;
  TRY_OK(pack.finish());
  TRY(const std::unique_ptr<Writer> writer, workspace.lock(options.writer_wait, {}));
  TRY_OK(writer->load());
  TRY(const Usage allowance, workspace.allowance());
  ManifestRecord record;
  std::vector<std::string> replaced;
  TRY_OK(workspace.view([&](const Manifest& manifest) -> Status {
    for (const auto& [path, entry] : entries) {
      TRY_OK(check_replacing(manifest, path, if_exists));
      const bool is_first = !record.changes.contains(path);
      TRY_OK(manifest.place(path, entry, record.changes));
      if (is_first && entry.kind != FileKind::kFolder && manifest.find(path) != nullptr) {
        replaced.push_back(path);
      }
      // Deep paths bring many folders with them.
      if (std::cmp_greater(record.changes.size(), allowance.entries)) {
        break;
      }
    }
    return check_quota(options, manifest.usage_after(record.changes), allowance);
  }));
  TRY_OK(writer->commit(record, &pack));
  return replaced;
}

class EncryptedWorkspaces final : public executor::Workspaces {
 public:
  EncryptedWorkspaces(const Dependencies& dependencies, const Options& options)
      : keyring_(dependencies.keyring),
        account_of_(dependencies.account_of),
        storage_(*dependencies.database, system_clock(), *dependencies.blobs, options),
        pool_(*dependencies.volumes, storage_.options),
        cache_(options.manifest_cache_bytes),
        upkeep_(storage_, pool_, cache_, dependencies.disk) {}
  EncryptedWorkspaces(const EncryptedWorkspaces&) = delete;
  EncryptedWorkspaces& operator=(const EncryptedWorkspaces&) = delete;
  ~EncryptedWorkspaces() override { pool_.trim(0); }

  Result<std::vector<executor::WorkspaceInfo>> list(const std::string& user_id) override {
    TRY(const std::string account_id, account_of_(user_id));
    TRY(const std::vector<WorkspaceRow> rows, storage_.store.list(user_id, account_id));
    std::vector<executor::WorkspaceInfo> workspaces;
    for (const WorkspaceRow& row : rows) {
      TRY(std::string name, keyring_->unseal(user_id, name_context(row.id), row.sealed_name));
      workspaces.push_back({.name = std::move(name),
                            .bytes = row.usage.bytes,
                            .entries = row.usage.entries,
                            .created_at = row.created_at,
                            .updated_at = row.updated_at});
      if (row.used_at) {
        workspaces.back().expires_at = *row.used_at + storage_.options.store.temporary_lifetime;
      }
    }
    std::sort(workspaces.begin(), workspaces.end(),
              [](const auto& a, const auto& b) { return a.name < b.name; });
    return workspaces;
  }

  // It does not load the manifest, so that a damaged workspace can be deleted too.
  Status remove(const WorkspaceRef& workspace) override {
    TRY(const Found found, find(workspace, IfMissing::kNothing));
    if (!found.handle) {
      TRY_OK(tell_of_removal(workspace));
      return fail(Code::kNotFound, fmt::format("There is no workspace '{}'.", workspace.name),
                  "workspace_not_found");
    }
    TRY(const auto writer, found.handle->lock(storage_.options.writer_wait, {}));
    TRY_OK(remove_by_id(found.handle->id()));
    return tell_of_removal(workspace);
  }

  Status erase_user(const std::string& user_id) override {
    TRY_OK(tell_of_removal({.user_id = user_id}));
    while (true) {
      TRY(const std::vector<std::string> ids, storage_.store.some_ids_of(user_id));
      if (ids.empty()) {
        return {};
      }
      for (const std::string& id : ids) {
        TRY_OK(remove_by_id(id));
      }
    }
  }

  Result<std::vector<WorkspaceFile>> files(const WorkspaceRef& workspace,
                                           const executor::FileQuery& query) override {
    TRY(const Handle handle, load(workspace, IfMissing::kNothing));
    if (!handle) {
      return std::vector<WorkspaceFile>();
    }
    return handle->view([&](const Manifest& manifest) { return select_files(manifest, query); });
  }

  Status read(const WorkspaceRef& workspace, const std::string& path,
              const std::function<Status(const WorkspaceFile&)>& on_found,
              const ByteSink& sink) override {
    TRY_OK(check_path(path));
    TRY(const Handle handle, load(workspace, IfMissing::kNothing));
    const auto find_file = [&](const Manifest& manifest) -> std::optional<Entry> {
      const Entry* entry = manifest.find(manifest.resolve(path).value_or(""));
      return entry && entry->kind == FileKind::kFile ? std::optional(*entry) : std::nullopt;
    };
    const std::optional<Entry> entry = handle ? handle->view(find_file) : std::nullopt;
    if (!entry) {
      return no_such_file(workspace, path);
    }
    TRY_OK(on_found(describe(path, *entry)));
    return handle->reader(PackReader::Fetch::kExact).read(entry->content, sink);
  }

  Result<executor::WrittenFile> write(const WorkspaceRef& workspace, const std::string& path,
                                      const ByteSource& source, IfExists if_exists) override {
    TRY_OK(check_new_path(path));
    TRY(const std::string account_id, account_of_(workspace.user_id));
    TRY(const auto turn, storage_.wait_to_transfer(workspace.user_id, account_id));
    TRY(const Handle handle, load(workspace, IfMissing::kCreate));
    TRY(const Usage allowance, handle->allowance());
    TRY_OK(
        handle->view([&](const Manifest& now) { return check_replacing(now, path, if_exists); }));
    Entry entry;
    Usage others;
    handle->view([&](const Manifest& manifest) {
      others = manifest.usage();
      if (const Entry* old = manifest.find(path); old && old->kind != FileKind::kFolder) {
        others.remove(path, *old);
        entry.mode = old->kind == FileKind::kFile ? old->mode : entry.mode;
      }
    });
    NewPack pack(*handle);
    TRY(entry.content, pack.add([&](const ByteSink& sink) {
      return source([&](std::string_view bytes) -> Status {
        entry.content.size += std::ssize(bytes);
        Usage wanted = others;
        wanted.add(path, entry);
        TRY_OK(check_quota(storage_.options, wanted, allowance));
        return sink(bytes);
      });
    }));
    entry.modified_ns = system_clock().now() * kNanosPerMilli;
    TRY(const auto replaced, commit_entries(*handle, {{path, entry}}, pack, if_exists));
    return executor::WrittenFile{.file = describe(path, entry), .replaced = !replaced.empty()};
  }

  Status remove_file(const WorkspaceRef& workspace, const std::string& path) override {
    TRY_OK(check_path(path));
    TRY(const Found found, find(workspace, IfMissing::kNothing));
    if (!found.handle) {
      return no_such_file(workspace, path);
    }
    TRY(const auto writer, found.handle->lock(storage_.options.writer_wait, {}));
    TRY_OK(writer->load());
    const ManifestRecord record{
        .changes = found.handle->view([&](const Manifest& now) { return now.removal_of(path); })};
    return record.changes.empty() ? no_such_file(workspace, path) : writer->commit(record, nullptr);
  }

  Status export_zip(const WorkspaceRef& workspace, const ByteSink& sink) override {
    TRY(const Handle handle, load(workspace, IfMissing::kNothing));
    if (!handle) {
      return write_zip({}, nullptr, sink);
    }
    PackReader reader = handle->reader(PackReader::Fetch::kExact);
    return write_zip(handle->view([](const Manifest& manifest) { return manifest.entries(); }),
                     &reader, sink);
  }

  Result<executor::ImportSummary> import_archive(const WorkspaceRef& workspace,
                                                 const executor::ImportOptions& options,
                                                 const ByteSource& source) override {
    if (!options.folder.empty()) {
      TRY_OK(check_new_path(options.folder));
    }
    TRY(const std::string account_id, account_of_(workspace.user_id));
    TRY(const auto turn, storage_.wait_to_transfer(workspace.user_id, account_id));
    TRY(const Handle handle, load(workspace, IfMissing::kCreate));
    TRY(const Usage allowance, handle->allowance());
    NewPack pack(*handle);
    TRY(const ArchiveEntries entries,
        unpack_archive(*handle, account_id, source, options, allowance, pack));
    executor::ImportSummary summary;
    TRY(summary.replaced, commit_entries(*handle, entries, pack, IfExists::kReplace));
    for (const auto& [path, entry] : entries) {
      summary.files += entry.kind == FileKind::kFolder ? 0 : 1;
      summary.bytes += entry.content.size;
    }
    return summary;
  }

  std::unique_ptr<executor::WorkingCopy> open_copy(const WorkspaceRef& workspace,
                                                   const std::string& account_id,
                                                   bool keeps_volume) override {
    return std::make_unique<Copy>(*this, workspace, account_id, keeps_volume);
  }

  Result<std::unique_ptr<executor::Edit>> edit(const WorkspaceRef& workspace,
                                               const std::function<bool()>& should_stop) override {
    TRY(Right right, take_right(workspace, should_stop));
    return make_edit(std::move(right.writer), std::move(right.create));
  }

  void on_removal(std::function<Status(const WorkspaceRef&)> listener) override {
    on_removal_ = std::move(listener);
  }

 private:
  class Copy final : public executor::WorkingCopy {
   public:
    Copy(EncryptedWorkspaces& owner, WorkspaceRef workspace, std::string account_id, bool keeps)
        : owner_(&owner),
          workspace_(std::move(workspace)),
          account_id_(std::move(account_id)),
          keeps_volume_(keeps) {}

    Result<std::unique_ptr<executor::Checkout>> check_out(
        const std::function<bool()>& should_stop) override {
      return owner_->check_out(workspace_, account_id_, should_stop,
                               keeps_volume_ ? &kept_ : nullptr);
    }
    [[nodiscard]] bool has_volume() const override { return kept_.mirror != nullptr; }
    [[nodiscard]] std::int64_t bytes() const override { return has_volume() ? kept_.bytes : 0; }
    bool has_changes() override { return has_volume() && !kept_.mirror->is_untouched(); }
    void rest() override {
      if (has_volume()) {
        kept_.mirror->rest();
      }
    }

   private:
    EncryptedWorkspaces* owner_;
    WorkspaceRef workspace_;
    std::string account_id_;
    bool keeps_volume_;
    WarmPool::Kept kept_;
  };

  Status tell_of_removal(const WorkspaceRef& workspace) {
    return on_removal_ ? on_removal_(workspace) : Status();
  }

  // The sole right to write. One that is not stored yet has no writer, but the means to get one.
  struct Right {
    std::unique_ptr<Writer> writer;
    WriterSource create;
  };

  Result<Right> take_right(const WorkspaceRef& workspace,
                           const std::function<bool()>& should_stop) {
    if (executor::is_temporary_workspace_name(workspace.name) ||
        workspace.name.starts_with(executor::kMachineWorkspacePrefix)) {
      TRY(const std::shared_ptr<executor::FairQueue::Slot> turn,
          storage_.wait_for_name(workspace, should_stop));
      TRY(const Found found, find(workspace, IfMissing::kNothing));
      if (!found.handle) {
        // The function holds the turn for as long as it lives.
        const auto create = [this, workspace, turn]() -> Result<std::unique_ptr<Writer>> {
          // The user may have been erased during the run.
          TRY_OK(account_of_(workspace.user_id));
          return open_writer(workspace, {});
        };
        return Right{.create = create};
      }
    }
    TRY(auto writer, open_writer(workspace, should_stop));
    return Right{.writer = std::move(writer)};
  }

  Result<std::unique_ptr<executor::Checkout>> check_out(const WorkspaceRef& workspace,
                                                        const std::string& account_id,
                                                        const std::function<bool()>& should_stop,
                                                        WarmPool::Kept* kept) {
    TRY(Right right, take_right(workspace, should_stop));
    return right.writer
               ? pool_.check_out(std::move(right.writer), account_id, should_stop, kept)
               : pool_.check_out_unstored(std::move(right.create), account_id, should_stop, kept);
  }

  enum class IfMissing : std::uint8_t { kNothing, kCreate };

  struct Found {
    Handle handle;  // Null if there is no such workspace.
    std::int64_t version = 0;
  };

  Result<Found> find(const WorkspaceRef& workspace, IfMissing if_missing) {
    TRY_OK(executor::check_workspace_name(workspace.name));
    // Asking for a user's key would make one, and a temporary workspace stores nothing unwritten.
    if (if_missing == IfMissing::kNothing &&
        executor::is_temporary_workspace_name(workspace.name)) {
      TRY(const bool has_any, storage_.store.has_any(workspace.user_id));
      if (!has_any) {
        return Found{};
      }
    }
    TRY(const SecretKey user_key, keyring_->key_of(workspace.user_id));
    const std::string hash = name_hash(user_key, workspace.name);
    TRY(std::optional<WorkspaceRow> row, storage_.store.find(workspace.user_id, hash));
    if (!row && if_missing == IfMissing::kNothing) {
      return Found{};
    }
    if (!row) {
      NewWorkspace created{.id = new_id("ws"),
                           .user_id = workspace.user_id,
                           .name_hash = hash,
                           .is_temporary = executor::is_temporary_workspace_name(workspace.name)};
      TRY(created.sealed_name,
          keyring_->seal(workspace.user_id, name_context(created.id), workspace.name));
      TRY(row, storage_.store.create(created));
    }
    // The sealed name ties the row to this user and this name.
    const auto name = keyring_->unseal(workspace.user_id, name_context(row->id), row->sealed_name);
    if (!name || *name != workspace.name) {
      return damaged("its name fails its check");
    }
    // Reads go on while the database takes no writes.
    log_failure("note_use", storage_.store.note_use(*row));
    Handle handle = cache_.find(row->id);
    if (!handle) {
      TRY(const std::string account_id, account_of_(workspace.user_id));
      handle = cache_.add(
          std::make_shared<StoredWorkspace>(storage_, workspace.user_id, row->id, user_key),
          account_id);
    }
    return Found{.handle = std::move(handle), .version = row->version};
  }

  Result<Handle> load(const WorkspaceRef& workspace, IfMissing if_missing) {
    TRY(Found found, find(workspace, if_missing));
    if (found.handle) {
      TRY_OK(found.handle->catch_up(found.version));
    }
    return std::move(found.handle);
  }

  Result<std::unique_ptr<Writer>> open_writer(const WorkspaceRef& workspace,
                                              const std::function<bool()>& should_stop) {
    TRY(const Found found, find(workspace, IfMissing::kCreate));
    TRY(auto writer, found.handle->lock(storage_.options.writer_wait, should_stop));
    TRY_OK(writer->load());
    return writer;
  }

  Status remove_by_id(const std::string& id) {
    TRY_OK(storage_.store.remove(id));
    upkeep_.forget(id);
    return {};
  }

  Keyring* keyring_;
  decltype(Dependencies::account_of) account_of_;
  std::function<Status(const WorkspaceRef&)> on_removal_;
  Storage storage_;
  WarmPool pool_;
  ManifestCache cache_;
  Upkeep upkeep_;
};

}  // namespace

std::unique_ptr<executor::Workspaces> make_workspaces(const Dependencies& dependencies,
                                                      const Options& options) {
  return std::make_unique<EncryptedWorkspaces>(dependencies, options);
}

}  // namespace sandgate::workspace

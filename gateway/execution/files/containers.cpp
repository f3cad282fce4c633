#include "gateway/execution/files/containers.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "common/id_time.h"
#include "common/log.h"
#include "common/text.h"
#include "gateway/execution/workspace_access.h"

namespace sandgate::execution {
namespace {

using executor::is_temporary_workspace_name;

constexpr std::string_view kContainerPrefix = "cntr";
constexpr std::int64_t kMostCreatedContainers = 10'000;
constexpr std::int64_t kContainersPerSweep = 1000;
// A run may outlast its container's lifetime, and renews it when it ends.
constexpr Millis kKeptAfterExpiry = kHour;

std::string container_name_context(const std::string& id) { return "container/" + id; }

bool is_created(std::string_view id) {
  return id.starts_with(kContainerPrefix) && id.rfind('_') == kContainerPrefix.size() &&
         time_of_id(id).has_value();
}

bool has_vendors_form(std::string_view id) {
  return id.starts_with("cntr_") || id.starts_with("container_");
}

Failure no_such_container(std::string_view id) {
  constexpr std::size_t kShownBytes = 128;
  return fail(Code::kNotFound,
              fmt::format("There is no container '{}'. It may have expired or been deleted.",
                          utf8_head(id, kShownBytes)),
              "container_not_found");
}

}  // namespace

bool is_container_id(std::string_view workspace) {
  return is_created(workspace) || is_temporary_workspace_name(workspace);
}

Result<std::string> Containers::name_hash(const std::string& user_id, const std::string& name) {
  TRY(const SecretKey key, parts_.keyring.key_of(user_id));
  return keyed_hash(key.derive("container/names"), name);
}

Result<Container> Containers::create(const std::string& user_id, const NewContainer& wanted) {
  const UnixMillis now = system_clock().now();
  const std::string id = new_id(kContainerPrefix);
  TRY(const std::string hash, name_hash(user_id, wanted.name));
  TRY(const std::string sealed,
      parts_.keyring.seal(user_id, container_name_context(id), wanted.name));
  TRY_OK(parts_.database.write([&](Transaction& tx) -> Result<std::int64_t> {
    TRY(const std::optional<Row> count,
        tx.query_one("SELECT COUNT(*) FROM containers WHERE user_id = ?1 "
                     "AND id > 'cntr_' AND id < 'cntr_~' AND expires_at > ?2",
                     {user_id, now}));
    if (count && count->integer(0) >= kMostCreatedContainers) {
      return fail(Code::kTooLarge,
                  fmt::format("You have {} containers, which is the most. Delete some first.",
                              kMostCreatedContainers),
                  "quota_exceeded");
    }
    return tx.execute(
        "INSERT INTO containers (user_id, id, ordinal, created_at, lifetime, expires_at, "
        "memory_bytes, name_hash, sealed_name, forbids_network) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
        {user_id, id, ordinal_of(id), now, wanted.lifetime, now + wanted.lifetime,
         wanted.memory_bytes, Blob{hash}, Blob{sealed}, wanted.forbids_network});
  }));
  return Container{.workspace = {user_id, id},
                   .name = wanted.name,
                   .created_at = now,
                   .last_active_at = now,
                   .lifetime = wanted.lifetime,
                   .memory_bytes = wanted.memory_bytes,
                   .forbids_network = wanted.forbids_network};
}

Result<Container> Containers::container_of(const std::string& user_id, const Row& row) {
  Container container{.workspace = {user_id, row.text(0)},
                      .name = "auto",
                      .created_at = row.integer(1),
                      .last_active_at = row.integer(3) - row.integer(2),
                      .lifetime = row.integer(2),
                      .memory_bytes = row.optional_integer(4),
                      .forbids_network = row.integer(6) != 0};
  if (!row.is_null(5)) {
    TRY(container.name,
        parts_.keyring.unseal(user_id, container_name_context(container.id()), row.blob(5)));
  }
  return container;
}

Result<Container> Containers::find(const Caller& caller, const std::string& id, IfEmpty if_empty) {
  TRY(const executor::WorkspaceRef workspace, parts_.access.open(caller, id));
  const UnixMillis now = system_clock().now();
  if (is_container_id(id)) {
    TRY(const std::optional<Row> row, parts_.database.read([&](Transaction& tx) {
      return tx.query_one(
          "SELECT id, created_at, lifetime, expires_at, memory_bytes, sealed_name, forbids_network "
          "FROM containers WHERE user_id = ?1 AND id = ?2 AND expires_at > ?3",
          {caller.user_id, id, now});
    }));
    if (row) {
      return container_of(caller.user_id, *row);
    }
  }
  if (is_created(id)) {
    return no_such_container(id);
  }
  Container container{.workspace = workspace,
                      .name = id,
                      .created_at = time_of_id(id).value_or(now),
                      .last_active_at = now};
  if (if_empty == IfEmpty::kRefuse) {
    TRY(const auto some, parts_.workspaces.files(workspace, {.limit = 1, .with_folders = true}));
    if (some.empty()) {
      return no_such_container(id);
    }
  }
  return container;
}

Result<Container> Containers::open(const Caller& caller, const std::string& id) {
  if (!executor::check_workspace_name(id) || is_shelf_name(id)) {
    return no_such_container(id);
  }
  TRY(Container container, find(caller, id, IfEmpty::kRefuse));
  note_use(container);
  return container;
}

Result<Container> Containers::open_for_code(const Caller& caller, const std::string& workspace,
                                            bool is_given_as_id) {
  const bool must_exist =
      is_given_as_id && (has_vendors_form(workspace) || is_temporary_workspace_name(workspace));
  return find(caller, workspace, must_exist ? IfEmpty::kRefuse : IfEmpty::kAccept);
}

void Containers::note_use(Container& container) {
  const UnixMillis now = system_clock().now();
  const bool is_recorded = container.lifetime.has_value();
  if (is_recorded ? now - container.last_active_at < kSecond
                  : !is_temporary_workspace_name(container.id())) {
    return;
  }
  const std::string& user_id = container.workspace.user_id;
  const Millis lifetime = container.lifetime.value_or(temporary_lifetime_);
  const auto renew = [&](Transaction& tx) {
    if (is_recorded) {
      return tx.execute(
          "UPDATE containers SET expires_at = ?3, memory_bytes = ?4 WHERE user_id = ?1 AND id = ?2",
          {user_id, container.id(), now + lifetime, container.memory_bytes});
    }
    return tx.execute(
        "INSERT INTO containers (user_id, id, ordinal, created_at, lifetime, expires_at, "
        "memory_bytes) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (user_id, id) "
        "DO UPDATE SET lifetime = ?5, expires_at = ?6, memory_bytes = ?7",
        {user_id, container.id(), ordinal_of(container.id()), container.created_at, lifetime,
         now + lifetime, container.memory_bytes});
  };
  // Reads go on while the database takes no writes.
  if (const auto renewed = parts_.database.write(renew, Durability::kLazy); !renewed) {
    log::warn("container_not_renewed", {{"cause", renewed.error().message}});
    return;
  }
  container.last_active_at = now;
  container.lifetime = lifetime;
}

Result<Page<Container>> Containers::list(const std::string& user_id, const PageQuery& query,
                                         const std::string& name) {
  constexpr Sql kOldestFirst =
      "SELECT id, created_at, lifetime, expires_at, memory_bytes, sealed_name, forbids_network "
      "FROM containers WHERE user_id = ?1 AND ordinal > ?2 AND expires_at > ?3 AND (?4 = 1 OR "
      "name_hash = ?5) "
      "ORDER BY ordinal LIMIT ?6";
  constexpr Sql kNewestFirst =
      "SELECT id, created_at, lifetime, expires_at, memory_bytes, sealed_name, forbids_network "
      "FROM containers WHERE user_id = ?1 AND ordinal < ?2 AND expires_at > ?3 AND (?4 = 1 OR "
      "name_hash = ?5) "
      "ORDER BY ordinal DESC LIMIT ?6";
  TRY(const std::string hash, name_hash(user_id, name));
  TRY(std::vector<Row> rows, parts_.database.read([&](Transaction& tx) {
    return tx.query(query.is_oldest_first ? kOldestFirst : kNewestFirst,
                    {user_id, page_start(query), system_clock().now(), name.empty(), Blob{hash},
                     query.limit + 1});
  }));
  Page<Container> page{.has_more = std::ssize(rows) > query.limit};
  if (page.has_more) {
    rows.pop_back();
  }
  for (const Row& row : rows) {
    TRY(page.items.emplace_back(), container_of(user_id, row));
  }
  return page;
}

Status Containers::check_network(const Caller& caller, const Container& container) {
  if (!container.forbids_network) {
    return {};
  }
  TRY(const Surroundings surroundings, parts_.runner.surroundings(caller, container.id()));
  if (!surroundings.allowed_hosts.empty()) {
    return invalid_field("network_policy",
                         "cannot be disabled for one container: the operator has allowed hosts "
                         "for all code of this account");
  }
  return {};
}

Result<StoredFile> Containers::copy_out(const Container& container, const FileInfo& file) {
  const executor::ByteSource content = files_.content_of(container.workspace, file.path);
  const auto describe = [&]() -> Result<FileDetails> {
    return FileDetails{.filename = file.path.substr(file.path.rfind('/') + 1),
                       .mime = file.mime,
                       .purpose = "assistants_output",
                       .lifetime = temporary_lifetime_};
  };
  return parts_.files.add(container.workspace.user_id, FileIdStyle::kAnthropic,
                          {.most_bytes = file.size, .content = content}, describe);
}

std::optional<std::int64_t> Containers::memory_of(const Container& container) const {
  if (!container.memory_bytes) {
    return std::nullopt;
  }
  const ExecutionLimits limits = parts_.runner.limits();
  return std::max(limits.default_memory_bytes,
                  std::min(*container.memory_bytes, limits.max_memory_bytes));
}

Status Containers::remove(const executor::WorkspaceRef& workspace) {
  TRY_OK(unless_missing(parts_.workspaces.remove(workspace)));
  return forget(workspace);
}

Status Containers::forget(const executor::WorkspaceRef& workspace) {
  TRY_OK(files_.forget_uploads(workspace));
  TRY_OK(parts_.database.write([&](Transaction& tx) {
    return tx.execute("DELETE FROM containers WHERE user_id = ?1 AND id = ?2",
                      {workspace.user_id, workspace.name});
  }));
  return {};
}

Status Containers::remove_expired() {
  TRY(const std::vector<Row> rows, parts_.database.read([](Transaction& tx) {
    return tx.query("SELECT user_id, id FROM containers WHERE expires_at <= ?1 LIMIT ?2",
                    {system_clock().now() - kKeptAfterExpiry, kContainersPerSweep});
  }));
  Status outcome;
  for (const Row& row : rows) {
    const executor::WorkspaceRef workspace{row.text(0), row.text(1)};
    // A temporary workspace expires by itself, and other routes may have kept it in use.
    if (Status done = is_created(workspace.name) ? remove(workspace) : forget(workspace); !done) {
      outcome = std::move(done);
    }
  }
  return outcome;
}

Status Containers::erase_user(const std::string& user_id) {
  return parts_.database.write([&](Transaction& tx) -> Status {
    TRY_OK(tx.execute("DELETE FROM containers WHERE user_id = ?1", {user_id}));
    TRY_OK(tx.execute("DELETE FROM container_uploads WHERE user_id = ?1", {user_id}));
    return {};
  });
}

}  // namespace sandgate::execution

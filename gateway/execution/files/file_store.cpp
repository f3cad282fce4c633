#include "gateway/execution/files/file_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "common/config.h"
#include "common/id_time.h"
#include "common/json.h"
#include "common/log.h"
#include "common/text.h"

namespace sandgate::execution {
namespace {

constexpr std::string_view kShelfPrefix = "shelf";
constexpr std::int64_t kFilesPerShelf = 1000;
constexpr std::int64_t kLargestPage = 64 * kKiB;  // A quota counts a file in whole pages.
constexpr Millis kLongestUpload = kDay;
constexpr std::int64_t kFilesPerSweep = 1000;
constexpr Millis kExpiredIdKept = 30 * kDay;

std::string details_context(const std::string& id) { return "file/" + id; }

Failure no_such_file(std::string_view id) {
  constexpr std::size_t kShownBytes = 80;
  return fail(
      Code::kNotFound,
      fmt::format("There is no file '{}'. It may have been deleted.", utf8_head(id, kShownBytes)),
      "file_not_found");
}

}  // namespace

bool is_shelf_name(std::string_view workspace) {
  return workspace.starts_with(kShelfPrefix) && workspace.rfind('_') == kShelfPrefix.size() &&
         time_of_id(workspace).has_value();
}

std::string plain_filename(std::string_view sent) {
  constexpr std::size_t kLongestFilename = 255;
  // The end is kept, since it has the extension.
  std::string name(utf8_tail(sent.substr(sent.find_last_of("/\\") + 1), kLongestFilename));
  std::ranges::replace_if(name, [](unsigned char c) { return c < ' '; }, '_');
  return name.empty() || name == "." || name == ".." ? "unnamed" : name;
}

Result<StoredFile> FileStore::add(const std::string& user_id, FileIdStyle style,
                                  const IncomingFile& file,
                                  const std::function<Result<FileDetails>()>& describe) {
  TRY(StoredFile stored, reserve(user_id, style, file.most_bytes));
  const auto fill = [&]() -> Status {
    TRY_OK(write_content(user_id, file.content, stored));
    TRY(FileDetails details, describe());
    return publish(user_id, std::move(details), stored);
  };
  if (const Status filled = fill(); !filled) {
    try_to_discard(user_id, stored);
    return Failure(filled.error());
  }
  return stored;
}

Status FileStore::spool(const std::string& user_id, const IncomingFile& file,
                        const std::function<Status(const executor::ByteSource&)>& use) {
  TRY(StoredFile stored, reserve(user_id, FileIdStyle::kOpenAi, file.most_bytes));
  Status status = write_content(user_id, file.content, stored);
  if (status) {
    status = use(content_of(user_id, stored));
  }
  try_to_discard(user_id, stored);
  return status;
}

// The row comes before the content, so that no content is ever left without one.
Result<StoredFile> FileStore::reserve(const std::string& user_id, FileIdStyle style,
                                      std::optional<std::int64_t> most_bytes) {
  const std::string ordinal = ordinal_of(new_id("file"));
  StoredFile file{.id = (style == FileIdStyle::kOpenAi ? "file-" : "file_") + ordinal,
                  .size = std::min(most_bytes.value_or(shelf_size_.bytes / 2), shelf_size_.bytes),
                  .created_at = system_clock().now()};
  const auto insert = [&](Transaction& tx) -> Result<std::string> {
    TRY(std::string shelf, choose_shelf(tx, user_id, file.size));
    TRY_OK(tx.execute(
        "INSERT INTO stored_files (id, user_id, ordinal, shelf, bytes, purpose, created_at, "
        "expires_at) VALUES (?1, ?2, ?3, ?4, ?5, '', ?6, ?7)",
        {file.id, user_id, ordinal, shelf, file.size, file.created_at,
         file.created_at + kLongestUpload}));
    return shelf;
  };
  TRY(file.shelf, database_.write(insert, Durability::kLazy));
  return file;
}

// Only the newest file's shelf takes more, so one that has lost its last row is never used again.
Result<std::string> FileStore::choose_shelf(Transaction& tx, const std::string& user_id,
                                            std::int64_t bytes) const {
  TRY(const std::optional<Row> newest,
      tx.query_one("SELECT shelf, COUNT(*), CAST(SUM(bytes) AS BIGINT) FROM stored_files "
                   "WHERE shelf = (SELECT shelf FROM stored_files WHERE user_id = ?1 "
                   "ORDER BY ordinal DESC LIMIT 1) GROUP BY shelf",
                   {user_id}));
  if (newest) {
    const std::int64_t files = newest->integer(1) + 1;
    if (files <= std::min(kFilesPerShelf, shelf_size_.files) &&
        newest->integer(2) + bytes + files * kLargestPage <= shelf_size_.bytes) {
      return newest->text(0);
    }
  }
  return new_id(kShelfPrefix);
}

Status FileStore::write_content(const std::string& user_id, const executor::ByteSource& content,
                                StoredFile& file) {
  TRY(const executor::WrittenFile written,
      workspaces_.write({user_id, file.shelf}, file.id, content));
  file.size = written.file.size;
  return {};
}

Status FileStore::publish(const std::string& user_id, FileDetails details, StoredFile& file) {
  file.filename = std::move(details.filename);
  file.mime = std::move(details.mime);
  file.purpose = std::move(details.purpose);
  if (details.lifetime) {
    file.expires_at = file.created_at + *details.lifetime;
  }
  const Json secret = Json::object({{"filename", file.filename}, {"mime", file.mime}});
  TRY(const std::string sealed, keyring_.seal(user_id, details_context(file.id), secret.dump()));
  TRY(const std::int64_t changed, database_.write([&](Transaction& tx) {
    return tx.execute(
        "UPDATE stored_files SET bytes = ?2, purpose = ?3, expires_at = ?4, sealed = ?5 "
        "WHERE id = ?1 AND expires_at > ?6",
        {file.id, file.size, file.purpose, file.expires_at, Blob{sealed}, system_clock().now()});
  }));
  if (changed == 0) {
    return fail(Code::kTooSlow, "The upload took longer than a day. Nothing was stored.");
  }
  return {};
}

Result<StoredFile> FileStore::file_of(const std::string& user_id, const Row& row) {
  TRY(const std::string text, keyring_.unseal(user_id, details_context(row.text(0)), row.blob(6)));
  TRY(const Json secret, Json::parse(text));
  return StoredFile{.id = row.text(0),
                    .filename = secret["filename"].as_string(),
                    .mime = secret["mime"].as_string(),
                    .purpose = row.text(1),
                    .size = row.integer(2),
                    .created_at = row.integer(3),
                    .expires_at = row.optional_integer(4),
                    .shelf = row.text(5)};
}

Result<StoredFile> FileStore::get(const std::string& user_id, const std::string& id) {
  if (!is_id_text(id)) {
    return no_such_file(id);
  }
  TRY(const std::optional<Row> row, database_.read([&](Transaction& tx) {
    return tx.query_one(
        "SELECT id, purpose, bytes, created_at, expires_at, shelf, sealed FROM stored_files "
        "WHERE id = ?1 AND user_id = ?2 AND sealed IS NOT NULL "
        "AND (expires_at IS NULL OR expires_at > ?3)",
        {id, user_id, system_clock().now()});
  }));
  if (row) {
    return file_of(user_id, *row);
  }
  TRY(const std::optional<Row> expired, database_.read([&](Transaction& tx) {
    return tx.query_one(
        "SELECT 1 FROM stored_files WHERE id = ?1 AND user_id = ?2 AND sealed IS NOT NULL "
        "UNION ALL SELECT 1 FROM expired_files WHERE id = ?1 AND user_id = ?2",
        {id, user_id});
  }));
  return expired
             ? fail(Code::kNotFound, fmt::format("The file '{}' has expired.", id), "file_expired")
             : no_such_file(id);
}

Result<Page<StoredFile>> FileStore::list(const std::string& user_id, const PageQuery& query,
                                         const std::string& purpose) {
  constexpr Sql kOldestFirst =
      "SELECT id, purpose, bytes, created_at, expires_at, shelf, sealed FROM stored_files "
      "WHERE user_id = ?1 AND ordinal > ?2 AND sealed IS NOT NULL AND (?3 = '' OR purpose = ?3) "
      "AND (expires_at IS NULL OR expires_at > ?4) ORDER BY ordinal LIMIT ?5";
  constexpr Sql kNewestFirst =
      "SELECT id, purpose, bytes, created_at, expires_at, shelf, sealed FROM stored_files "
      "WHERE user_id = ?1 AND ordinal < ?2 AND sealed IS NOT NULL AND (?3 = '' OR purpose = ?3) "
      "AND (expires_at IS NULL OR expires_at > ?4) ORDER BY ordinal DESC LIMIT ?5";
  TRY(std::vector<Row> rows, database_.read([&](Transaction& tx) {
    return tx.query(query.is_oldest_first ? kOldestFirst : kNewestFirst,
                    {user_id, page_start(query), purpose, system_clock().now(), query.limit + 1});
  }));
  Page<StoredFile> page{.has_more = std::ssize(rows) > query.limit};
  if (page.has_more) {
    rows.pop_back();
  }
  for (const Row& row : rows) {
    TRY(page.items.emplace_back(), file_of(user_id, row));
  }
  return page;
}

executor::ByteSource FileStore::content_of(const std::string& user_id, const StoredFile& file) {
  return [this, shelf = executor::WorkspaceRef{user_id, file.shelf},
          id = file.id](const executor::ByteSink& sink) -> Status {
    const Status read =
        workspaces_.read(shelf, id, [](const executor::WorkspaceFile&) { return Status(); }, sink);
    return !read && read.error().code == Code::kNotFound ? no_such_file(id) : read;
  };
}

Result<LoadedFile> FileStore::load(const std::string& user_id, const std::string& id,
                                   std::int64_t max_bytes) {
  LoadedFile loaded;
  TRY(loaded.file, get(user_id, id));
  if (loaded.file.size > max_bytes) {
    return fail(Code::kTooLarge,
                fmt::format("The file '{}' has {} bytes, and at most {} can be used here.", id,
                            loaded.file.size, max_bytes),
                "file_too_large");
  }
  loaded.bytes.reserve(loaded.file.size);
  TRY_OK(content_of(user_id, loaded.file)([&loaded](std::string_view bytes) {
    loaded.bytes += bytes;
    return Status();
  }));
  return loaded;
}

Status FileStore::remove(const std::string& user_id, const std::string& id) {
  TRY(const StoredFile file, get(user_id, id));
  TRY_OK(database_.write([&](Transaction& tx) {
    return tx.execute("UPDATE stored_files SET expires_at = 0, sealed = NULL WHERE id = ?1", {id});
  }));
  try_to_discard(user_id, file);
  return {};
}

Status FileStore::discard(const std::string& user_id, const StoredFile& file) {
  const executor::WorkspaceRef shelf{user_id, file.shelf};
  TRY_OK(unless_missing(workspaces_.remove_file(shelf, file.id)));
  const auto forget = [&](Transaction& tx) -> Result<std::optional<Row>> {
    TRY_OK(tx.execute(
        "INSERT INTO expired_files (id, user_id, expired_at) SELECT id, user_id, expires_at "
        "FROM stored_files WHERE id = ?1 AND sealed IS NOT NULL AND expires_at IS NOT NULL",
        {file.id}));
    TRY_OK(tx.execute("DELETE FROM stored_files WHERE id = ?1", {file.id}));
    return tx.query_one("SELECT 1 FROM stored_files WHERE shelf = ?1 LIMIT 1", {file.shelf});
  };
  TRY(const std::optional<Row> neighbour, database_.write(forget, Durability::kLazy));
  return neighbour ? Status() : unless_missing(workspaces_.remove(shelf));
}

// The file is out of sight and will expire, so remove_expired() gets whatever is left.
void FileStore::try_to_discard(const std::string& user_id, const StoredFile& file) {
  if (const Status discarded = discard(user_id, file); !discarded) {
    log::warn("file_not_discarded", {{"cause", discarded.error().message}});
  }
}

Status FileStore::remove_expired() {
  TRY(const std::vector<Row> rows, database_.read([](Transaction& tx) {
    return tx.query("SELECT user_id, id, shelf FROM stored_files WHERE expires_at <= ?1 LIMIT ?2",
                    {system_clock().now(), kFilesPerSweep});
  }));
  Status outcome;
  for (const Row& row : rows) {
    if (Status done = discard(row.text(0), {.id = row.text(1), .shelf = row.text(2)}); !done) {
      outcome = std::move(done);
    }
  }
  TRY_OK(forget_old_ids());
  return outcome;
}

// It reads first, so that an idle server writes nothing.
Status FileStore::forget_old_ids() {
  const UnixMillis limit = system_clock().now() - kExpiredIdKept;
  TRY(const std::optional<Row> old, database_.read([&](Transaction& tx) {
    return tx.query_one("SELECT 1 FROM expired_files WHERE expired_at < ?1 LIMIT 1", {limit});
  }));
  if (old) {
    TRY_OK(database_.write([&](Transaction& tx) {
      return tx.execute("DELETE FROM expired_files WHERE expired_at < ?1", {limit});
    }));
  }
  return {};
}

Status FileStore::erase_user(const std::string& user_id) {
  return database_.write([&](Transaction& tx) -> Status {
    TRY_OK(tx.execute("DELETE FROM stored_files WHERE user_id = ?1", {user_id}));
    TRY_OK(tx.execute("DELETE FROM expired_files WHERE user_id = ?1", {user_id}));
    return {};
  });
}

}  // namespace sandgate::execution

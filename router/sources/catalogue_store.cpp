#include "router/sources/catalogue_store.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "common/fd.h"

namespace sandgate::catalogue {
namespace {

// These names are stored.
constexpr std::string_view kFeedSource = "feed";
constexpr std::string_view kAdminSource = "admin";
constexpr std::size_t kMaxOldFileBytes = 16 * kMiB;

// Never before that of the built-in rows, even under a wrong clock, or they would win.
std::string day_to_save(UnixMillis now) {
  const std::string time = format_time(now);
  return std::max(time.substr(0, time.find('T')), router::builtin_rows().date);
}

Status ensure_state(Transaction& transaction) {
  TRY_OK(transaction.execute("INSERT INTO catalogue_state (id) VALUES (1) ON CONFLICT DO NOTHING"));
  return {};
}

Status raise_revision(Transaction& transaction) {
  TRY_OK(ensure_state(transaction));
  TRY_OK(transaction.execute("UPDATE catalogue_state SET revision = revision + 1"));
  return {};
}

// Leaves a row of a later day as it is.
Status put_row(Transaction& transaction, std::string_view source, const std::string& id,
               const Json& fields, const std::string& day) {
  TRY_OK(transaction.execute(
      "INSERT INTO catalogue_rows (source, id, fields, day) VALUES (?1, ?2, ?3, ?4) "
      "ON CONFLICT (source, id) DO UPDATE SET fields = ?3, day = ?4 WHERE catalogue_rows.day <= ?4",
      {source, id, fields.dump(), day}));
  return {};
}

Status replace_row(Transaction& transaction, std::string_view source, const std::string& id,
                   const Json& fields, const std::string& day) {
  TRY_OK(transaction.execute("DELETE FROM catalogue_rows WHERE source = ?1 AND id = ?2",
                             {source, id}));
  return fields.is_null() ? Status() : put_row(transaction, source, id, fields, day);
}

}  // namespace

Result<RefreshState> CatalogueStore::state() {
  TRY(const std::optional<Row> row, database_->read([](Transaction& transaction) {
    return transaction.query_one(
        "SELECT revision, refresh_due_at, refreshed_at, problem FROM catalogue_state");
  }));
  return row ? RefreshState{row->integer(0), row->integer(1), row->integer(2), row->text(3)}
             : RefreshState();
}

Result<StoredRows> CatalogueStore::rows() {
  TRY(const std::vector<Row> found, database_->read([](Transaction& transaction) {
    return transaction.query("SELECT source, id, fields, day FROM catalogue_rows");
  }));
  static const router::Rows builtin = listed_rows({});
  StoredRows stored;
  for (const Row& row : found) {
    const std::string& id = row.text(1);
    if (row.text(0) == kAdminSource) {
      TRY(stored.admin.models[id], Json::parse(row.text(2)));
    } else if (row.text(3) >= builtin.date || !builtin.models.contains(id)) {
      TRY(stored.feed.models[id], Json::parse(row.text(2)));
    }
  }
  return stored;
}

Status CatalogueStore::save_feed(const router::Rows& changed, UnixMillis now) {
  const std::string day = day_to_save(now);
  return database_->write([&](Transaction& transaction) -> Status {
    for (const auto& [id, fields] : changed.models) {
      TRY_OK(replace_row(transaction, kFeedSource, id, fields, day));
    }
    TRY_OK(changed.models.empty() ? ensure_state(transaction) : raise_revision(transaction));
    TRY_OK(transaction.execute(
        "UPDATE catalogue_state SET refreshed_at = ?1, refresh_due_at = ?2, problem = ''",
        {now, now + kDay}));
    return {};
  });
}

Status CatalogueStore::remove_feed() {
  return database_->write([](Transaction& transaction) -> Status {
    TRY_OK(transaction.execute("DELETE FROM catalogue_rows WHERE source = ?1", {kFeedSource}));
    return raise_revision(transaction);
  });
}

Status CatalogueStore::save_admin_row(const std::string& id, const Json& fields, UnixMillis now,
                                      const Database::Body& audit) {
  const std::string day = day_to_save(now);
  return database_->write([&](Transaction& transaction) -> Status {
    TRY_OK(replace_row(transaction, kAdminSource, id, fields, day));
    TRY_OK(raise_revision(transaction));
    return audit(transaction);
  });
}

Result<bool> CatalogueStore::claim_refresh(UnixMillis now) {
  // A time more than a day ahead was set by a clock that was wrong.
  TRY(const RefreshState seen, state());
  if (seen.due_at > now && seen.due_at <= now + kDay + kHour) {
    return false;
  }
  return database_->write([&](Transaction& transaction) -> Result<bool> {
    TRY_OK(ensure_state(transaction));
    TRY(const std::int64_t claimed,
        transaction.execute(
            "UPDATE catalogue_state SET refresh_due_at = ?1 WHERE refresh_due_at = ?2",
            {now + kHour, seen.due_at}));
    return claimed > 0;
  });
}

Status CatalogueStore::note_problem(const std::string& problem) {
  return database_->write([&](Transaction& transaction) -> Status {
    TRY_OK(ensure_state(transaction));
    TRY_OK(transaction.execute("UPDATE catalogue_state SET problem = ?1", {problem}));
    return {};
  });
}

Status CatalogueStore::take_over_file(const std::string& data_folder) {
  const std::string path = file_of_first_release(data_folder);
  if (!path_exists(path)) {
    return {};
  }
  TRY(const std::string text, read_file(path, kMaxOldFileBytes));
  const Result<router::Rows> saved = router::parse_rows(text);
  if (!saved) {
    return fail(Code::kCorrupt, fmt::format("{} cannot be read: {}. Remove it to go on without it.",
                                            path, saved.error().message));
  }
  TRY_OK(database_->write([&](Transaction& transaction) -> Status {
    for (const auto& [id, fields] : saved->models) {
      TRY_OK(put_row(transaction, kFeedSource, id, fields, saved->date));
    }
    return raise_revision(transaction);
  }));
  unlink(path.c_str());
  return sync_folder(data_folder);
}

std::string file_of_first_release(const std::string& data_folder) {
  return data_folder + "/models.json";
}

}  // namespace sandgate::catalogue

#include "gateway/pipeline/turn_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/config.h"
#include "common/log.h"
#include "gateway/chat/request.h"

// A row of hidden_turns holds a sealed turn, a sealed alias that names a turn's key, the hash of a
// claimant, or a mark. A mark is any value of under 16 bytes, and says only that its key was used.
// A row that expires, or makes room for newer ones, is cut down to a mark. Marks are dated a year
// ahead, so that expiry passes over them for that long.
namespace sandgate::pipeline {
namespace {

constexpr int kFormatVersion = 2;
constexpr std::int64_t kMaxRecalledBytes = 64 * kMiB;
constexpr std::int64_t kLargestTurnsPerQuota = 16;
constexpr std::int64_t kErasedAtOnce = 500;

constexpr std::size_t kShortestSealedBytes = 16;  // The SQL below repeats it.
constexpr std::string_view kMark = "ambiguous";
constexpr Millis kMarkLifetime = 365 * kDay;
constexpr std::string_view kClientContext = "turn/carried";
constexpr const char* kAgentUserKey = "has-workspaces";

constexpr Sql kEraseRow = "DELETE FROM hidden_turns WHERE user_id = ?1 AND fingerprint = ?2";
constexpr Sql kInsertIfAbsent =
    "INSERT INTO hidden_turns (user_id, fingerprint, created_at, sealed) "
    "VALUES (?1, ?2, ?3, ?4) ON CONFLICT (user_id, fingerprint) DO NOTHING";

static_assert(kMarkLifetime == 31'536'000'000, "kTurnQuota repeats it");
constexpr UserQuota::Table kTurnQuota{
    .list_excess =
        "SELECT fingerprint FROM (SELECT fingerprint, SUM(length(sealed) + ?3) "
        "OVER (ORDER BY created_at DESC, fingerprint) AS total FROM hidden_turns "
        "WHERE user_id = ?1 AND length(sealed) >= 16) sized WHERE CAST(total AS BIGINT) > ?2",
    .erase =
        "UPDATE hidden_turns SET sealed = substr(sealed, 1, 1), "
        "created_at = created_at + 31536000000 "
        "WHERE user_id = ?1 AND fingerprint = ?2 AND length(sealed) >= 16",
    .key_is_blob = true};

// Marks have a quota of their own, so that many plain answers do not push out a user's turns.
constexpr UserQuota::Table kMarkQuota{
    .list_excess =
        "SELECT fingerprint FROM (SELECT fingerprint, SUM(length(sealed) + ?3) "
        "OVER (ORDER BY created_at DESC, fingerprint) AS total FROM hidden_turns "
        "WHERE user_id = ?1 AND length(sealed) < 16) sized WHERE CAST(total AS BIGINT) > ?2",
    .erase = kEraseRow,
    .key_is_blob = true};

UnixMillis date_of_new_mark() { return system_clock().now() + kMarkLifetime; }

Result<std::optional<Row>> read_row(Transaction& transaction, const std::string& user_id,
                                    const std::string& row) {
  return transaction.query_one(
      "SELECT sealed FROM hidden_turns WHERE user_id = ?1 AND fingerprint = ?2",
      {user_id, Blob{row}});
}

// Keyed, so that the database does not confirm a guess at what was said.
std::string row_key(const SecretKey& user_key, const std::string& key) {
  return keyed_hash(user_key.derive("turn-fingerprint"), key);
}

std::string claim_row_key(const SecretKey& user_key, const std::string& key) {
  return row_key(user_key, "claim/" + key);
}

std::string named_row_key(const SecretKey& user_key, const std::string& workspace) {
  return row_key(user_key, "named/" + workspace);
}

std::string context_of(const std::string& row) { return "turn/" + to_hex(row); }

std::string bytes_of(const Json& hex) { return from_hex(hex.as_string()).value_or(""); }

std::string encode(const StoredTurn& turn, std::int64_t max_bytes) {
  Json record = Json::object({{"version", kFormatVersion},
                              {"model", turn.model},
                              {"warm_tokens", turn.warm_tokens},
                              {"time", turn.time},
                              {"effort", turn.effort},
                              {"fingerprint", to_hex(turn.fingerprint)},
                              {"digest", to_hex(turn.digest)},
                              {"parent_key", to_hex(turn.parent.key)},
                              {"parent_fingerprint", to_hex(turn.parent.fingerprint)},
                              {"workspace", turn.workspace},
                              {"workspace_is_unused", turn.workspace_is_unused},
                              {"session", turn.session},
                              {"transcript", chat::to_stored(turn.transcript)}});
  std::string text = record.dump();
  if (std::ssize(text) <= max_bytes) {
    return text;
  }
  log::warn("turn_too_large", {{"bytes", text.size()}, {"setting", "requests.keep_turns_mb"}});
  record.set("transcript", Json::array());
  return record.dump();
}

StoredTurn decode(const Json& record) {
  return {.transcript = chat::messages_from_stored(record["transcript"]),
          .model = record["model"].as_string(),
          .warm_tokens = record["warm_tokens"].as_int(),
          .time = record["time"].as_int(),
          .effort = record["effort"].as_string(),
          .fingerprint = bytes_of(record["fingerprint"]),
          .digest = bytes_of(record["digest"]),
          .parent = {bytes_of(record["parent_key"]), bytes_of(record["parent_fingerprint"])},
          .workspace = record["workspace"].as_string(),
          .workspace_is_unused = record["workspace_is_unused"].as_bool(),
          .session = record["session"].as_string()};
}

struct NewRow {
  std::string key;
  std::string sealed;
};

NewRow sealed_row(const SecretKey& user_key, const std::string& key, std::string_view text) {
  NewRow row{.key = row_key(user_key, key)};
  row.sealed = seal(user_key, context_of(row.key), text);
  return row;
}

}  // namespace

Result<TurnLookup> TurnReader::find(const std::string& key) {
  if (found_.contains(key)) {
    return TurnLookup{};
  }
  const std::string stored = row_key(user_key_, key);
  TRY(const std::optional<Row> row, read_row(transaction_, user_id_, stored));
  if (!row || row->blob(0).size() < kShortestSealedBytes) {
    return TurnLookup{.is_ambiguous = row.has_value()};
  }
  bytes_ += std::ssize(row->blob(0));
  if (bytes_ > kMaxRecalledBytes) {
    return fail(Code::kTooLarge, fmt::format("With its run_code rounds, this conversation is "
                                             "larger than {} MB. Begin a new one",
                                             kMaxRecalledBytes / kMiB));
  }
  TRY(const std::string text, unseal(user_key_, context_of(stored), row->blob(0)));
  TRY(const Json record, Json::parse(text));
  found_.insert(key);
  if (record.has("alias_of")) {
    return find(bytes_of(record["alias_of"]));
  }
  return TurnLookup{.turn = decode(record), .key = key};
}

TurnStore::TurnStore(Database& database, Keyring& keyring, std::int64_t bytes_per_user)
    : database_(database),
      keyring_(keyring),
      max_turn_bytes_(bytes_per_user / kLargestTurnsPerQuota),
      turn_quota_(database, kTurnQuota, bytes_per_user),
      mark_quota_(database, kMarkQuota, bytes_per_user) {}

Status TurnStore::put(const std::string& user_id, const std::string& key,
                      const std::vector<std::string>& aliases, const StoredTurn& turn) {
  TRY(const SecretKey user_key, keyring_.key_of(user_id));
  std::vector<NewRow> rows;
  rows.reserve(aliases.size() + 1);
  rows.push_back(sealed_row(user_key, key, encode(turn, max_turn_bytes_)));
  const std::string pointer =
      Json::object({{"version", kFormatVersion}, {"alias_of", to_hex(key)}}).dump();
  for (const std::string& alias : aliases) {
    rows.push_back(sealed_row(user_key, alias, pointer));
  }
  const auto insert = [&](Transaction& transaction) -> Status {
    for (const NewRow& row : rows) {
      // The same bytes come again only when the database repeats this very write.
      TRY_OK(transaction.execute(
          "INSERT INTO hidden_turns (user_id, fingerprint, created_at, sealed) "
          "VALUES (?1, ?2, ?3, ?4) ON CONFLICT (user_id, fingerprint) "
          "DO UPDATE SET created_at = ?5, sealed = ?6 WHERE hidden_turns.sealed <> excluded.sealed",
          {user_id, Blob{row.key}, turn.time, Blob{row.sealed}, date_of_new_mark(), Blob{kMark}}));
    }
    // Format 1 stored a turn under its fingerprint, which this answer now shares.
    if (std::ranges::find(aliases, turn.fingerprint) == aliases.end()) {
      TRY_OK(transaction.execute(
          "UPDATE hidden_turns SET created_at = ?3, sealed = ?4 "
          "WHERE user_id = ?1 AND fingerprint = ?2",
          {user_id, Blob{row_key(user_key, turn.fingerprint)}, date_of_new_mark(), Blob{kMark}}));
    }
    if (!turn.workspace.empty()) {
      TRY_OK(transaction.execute(kInsertIfAbsent, {user_id, Blob{row_key(user_key, kAgentUserKey)},
                                                   date_of_new_mark(), Blob{kMark}}));
    }
    return {};
  };
  const bool is_router_hint = turn.transcript.empty() && turn.workspace.empty();
  TRY_OK(database_.write(insert, is_router_hint ? Durability::kLazy : Durability::kSynced));
  for (const NewRow& row : rows) {
    turn_quota_.note_row(user_id, std::ssize(row.sealed));
    mark_quota_.note_row(user_id, std::ssize(kMark));  // It will be a mark one day.
  }

  // This writes and then looks in memory, and note_unstored() does the reverse. So of two answers
  // that end at the same moment, at least one sees the other.
  std::vector<std::string> shared;
  for (const std::string& alias : aliases) {
    if (recent_unstored_.contains(user_id, alias)) {
      shared.push_back(row_key(user_key, alias));
    }
  }
  return write_marks(user_id, shared);
}

Status TurnStore::note_unstored(const std::string& user_id, const AnswerKeys& keys, Trace trace) {
  const std::vector<std::string> aliases = keys.text_aliases();
  if (aliases.empty() || !keys.calls.empty()) {
    return {};  // No text to look up, or text with unique ids that no other answer can have.
  }
  for (const std::string& alias : aliases) {
    recent_unstored_.add(user_id, alias);
  }
  // Most plain requests end here, after one read.
  if (trace != Trace::kAlways) {
    TRY(const bool has_any, has_turns(user_id));
    if (!has_any) {
      return {};
    }
  }

  TRY(const SecretKey user_key, keyring_.key_of(user_id));
  std::vector<std::string> to_mark;
  TRY_OK(database_.read([&](Transaction& transaction) -> Status {
    to_mark.clear();
    TRY(const std::optional<Row> is_agent_user,
        read_row(transaction, user_id, row_key(user_key, kAgentUserKey)));
    const bool adds_rows =
        trace == Trace::kAlways || (trace == Trace::kForAgentUsers && is_agent_user);
    const auto consider = [&](const std::string& key, bool may_add) -> Status {
      std::string stored = row_key(user_key, key);
      TRY(const std::optional<Row> row, read_row(transaction, user_id, stored));
      if (row ? row->blob(0).size() >= kShortestSealedBytes : may_add) {
        to_mark.push_back(std::move(stored));
      }
      return {};
    };
    for (const std::string& alias : aliases) {
      TRY_OK(consider(alias, adds_rows));
    }
    return consider(keys.fingerprint, false);  // The key of a turn of format 1.
  }));
  return write_marks(user_id, to_mark);
}

Result<bool> TurnStore::has_turns(const std::string& user_id) {
  TRY(const std::optional<Row> any_row, database_.look_up([&](Transaction& transaction) {
    return transaction.query_one("SELECT 1 FROM hidden_turns WHERE user_id = ?1 LIMIT 1",
                                 {user_id});
  }));
  return any_row.has_value();
}

Result<bool> TurnStore::has_used_loop(const std::string& user_id) {
  // Asked first, so that a user who stores nothing needs no key.
  TRY(const bool has_any, has_turns(user_id));
  if (!has_any) {
    return false;
  }
  TRY(const SecretKey user_key, keyring_.key_of(user_id));
  TRY(const std::optional<Row> mark, database_.look_up([&](Transaction& transaction)
                                                           -> Result<std::optional<Row>> {
    TRY(std::optional<Row> own, read_row(transaction, user_id, row_key(user_key, kAgentUserKey)));
    return own ? own
               : transaction.query_one(
                     "SELECT 1 FROM hidden_turns WHERE user_id = ?1 AND is_unmarked = 1 LIMIT 1",
                     {user_id});
  }));
  return mark.has_value();
}

Status TurnStore::write_marks(const std::string& user_id, const std::vector<std::string>& rows) {
  if (rows.empty()) {
    return {};
  }
  const auto upsert = [&](Transaction& transaction) -> Status {
    for (const std::string& row : rows) {
      TRY_OK(transaction.execute(
          "INSERT INTO hidden_turns (user_id, fingerprint, created_at, sealed) "
          "VALUES (?1, ?2, ?3, ?4) ON CONFLICT (user_id, fingerprint) "
          "DO UPDATE SET created_at = excluded.created_at, sealed = excluded.sealed",
          {user_id, Blob{row}, date_of_new_mark(), Blob{kMark}}));
    }
    return {};
  };
  TRY_OK(database_.write(upsert, Durability::kLazy));
  for (std::size_t count = 0; count < rows.size(); ++count) {
    mark_quota_.note_row(user_id, std::ssize(kMark));
  }
  return {};
}

Status TurnStore::read(const std::string& user_id, const std::function<Status(TurnReader&)>& body) {
  TRY(const SecretKey user_key, keyring_.key_of(user_id));
  return database_.read([&](Transaction& transaction) {
    TurnReader reader(transaction, user_id, user_key);
    return body(reader);
  });
}

Result<Claim> TurnStore::claim(const std::string& user_id, const std::string& key,
                               const std::string& workspace, const std::string& claimant) {
  TRY(const SecretKey user_key, keyring_.key_of(user_id));
  const std::string stored = claim_row_key(user_key, key);
  const std::string holder = row_key(user_key, "claimant/" + claimant);
  return database_.write([&](Transaction& transaction) -> Result<Claim> {
    TRY(const std::optional<Row> named,
        read_row(transaction, user_id, named_row_key(user_key, workspace)));
    if (named) {
      return Claim::kRefused;
    }
    TRY(const std::int64_t inserted,
        transaction.execute(kInsertIfAbsent,
                            {user_id, Blob{stored}, system_clock().now(), Blob{holder}}));
    if (inserted == 1) {
      return Claim::kTaken;
    }
    TRY(const std::optional<Row> row, read_row(transaction, user_id, stored));
    return row && row->blob(0) == holder ? Claim::kHeldAlready : Claim::kRefused;
  });
}

Status TurnStore::note_named_workspace(const std::string& user_id, const std::string& workspace) {
  TRY(const SecretKey user_key, keyring_.key_of(user_id));
  const std::string stored = named_row_key(user_key, workspace);
  TRY(const std::optional<Row> noted, database_.read([&](Transaction& transaction) {
    return read_row(transaction, user_id, stored);
  }));
  return noted ? Status() : write_marks(user_id, {stored});
}

Status TurnStore::release_claim(const std::string& user_id, const std::string& key) {
  TRY(const SecretKey user_key, keyring_.key_of(user_id));
  const std::string stored = claim_row_key(user_key, key);
  TRY_OK(database_.write([&](Transaction& transaction) {
    return transaction.execute(kEraseRow, {user_id, Blob{stored}});
  }));
  return {};
}

Result<std::string> TurnStore::seal_for_client(const std::string& user_id, const StoredTurn& turn) {
  TRY(const std::string sealed,
      keyring_.seal(user_id, kClientContext, encode(turn, max_turn_bytes_)));
  return std::string(chat::kSealedTurnPrefix) + to_base64(sealed);
}

Result<StoredTurn> TurnStore::open_from_client(const std::string& user_id, std::string_view text) {
  TRY(const SecretKey user_key, keyring_.key_of(user_id));
  const std::string sealed = from_base64(text.substr(chat::kSealedTurnPrefix.size())).value_or("");
  const Result<std::string> opened = unseal(user_key, kClientContext, sealed);
  if (!opened) {
    return fail(Code::kInvalid,
                "An `encrypted_content` was changed, or was given to another user. Send it back "
                "as it came, or leave it out",
                "invalid_encrypted_content");
  }
  TRY(const Json record, Json::parse(*opened));
  return decode(record);
}

Status TurnStore::erase_user(const std::string& user_id) {
  TRY_OK(database_.write([&](Transaction& transaction) {
    return transaction.execute("DELETE FROM hidden_turns WHERE user_id = ?1", {user_id});
  }));
  return {};
}

// In small transactions, so that charges do not wait behind it.
Status TurnStore::erase_older_than(UnixMillis time) {
  const auto cut_some_to_marks = [time](Transaction& transaction) {
    return transaction.execute(
        "UPDATE hidden_turns SET created_at = ?3, sealed = ?4 WHERE (user_id, fingerprint) IN "
        "(SELECT user_id, fingerprint FROM hidden_turns "
        "WHERE created_at < ?1 AND length(sealed) >= 16 LIMIT ?2)",
        {time, kErasedAtOnce, date_of_new_mark(), Blob{kMark}});
  };
  for (std::int64_t cut = kErasedAtOnce; cut == kErasedAtOnce;) {
    TRY(cut, database_.write(cut_some_to_marks, Durability::kLazy));
  }
  const auto erase_some = [time](Transaction& transaction) {
    return transaction.execute(
        "DELETE FROM hidden_turns WHERE (user_id, fingerprint) IN "
        "(SELECT user_id, fingerprint FROM hidden_turns WHERE created_at < ?1 LIMIT ?2)",
        {time, kErasedAtOnce});
  };
  for (std::int64_t erased = kErasedAtOnce; erased == kErasedAtOnce;) {
    TRY(erased, database_.write(erase_some, Durability::kLazy));
  }
  return {};
}

}  // namespace sandgate::pipeline

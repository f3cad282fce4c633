#include "gateway/api/responses/response_store.h"

#include <fmt/core.h>

#include "gateway/api/dialect/requests.h"

namespace sandgate::api {
namespace {

constexpr std::int64_t kTurnVersion = 1;
// A forwarded turn is this, its items as they were written, and "]}".
constexpr std::string_view kItemsOpening = R"({"version":2,"items":[)";
constexpr std::int64_t kRemovalBatch = 200;  // Keeps each write short.
constexpr std::int64_t kCopiesInMemory = 3;  // Sealed, as text, and parsed.

constexpr pipeline::UserQuota::Table kQuotaTable{
    .list_excess =
        "SELECT id FROM (SELECT id, SUM(length(turn) + length(response) + ?3) "
        "OVER (ORDER BY created_at DESC, id) AS total "
        "FROM responses WHERE user_id = ?1) sized WHERE CAST(total AS BIGINT) > ?2",
    .erase = "DELETE FROM responses WHERE user_id = ?1 AND id = ?2"};

struct SealedTurn {
  std::string id;
  std::string bytes;
};

std::string turn_context(const std::string& id) { return "response/" + id + "/turn"; }
std::string body_context(const std::string& id) { return "response/" + id + "/body"; }

Failure not_found() {
  return fail(Code::kNotFound,
              "There is no stored response with this id: it may have expired, been deleted, or "
              "been made with `store: false`.",
              "response_not_found");
}

// The newest first.
Result<std::vector<SealedTurn>> read_turns(Transaction& transaction, const std::string& user_id,
                                           std::string id, http::MemoryShare& memory) {
  std::vector<SealedTurn> turns;
  std::size_t bytes = 0;
  while (!id.empty()) {
    TRY(const std::optional<Row> row,
        transaction.query_one(
            "SELECT previous_id, turn FROM responses WHERE id = ?1 AND user_id = ?2",
            {id, user_id}));
    if (!row) {
      return fail(Code::kNotFound,
                  fmt::format("The conversation cannot go on: its response {} was deleted.", id),
                  "response_not_found");
    }
    bytes += row->blob(1).size();
    if (bytes > ResponseStore::kMaxThreadBytes) {
      return fail(Code::kTooLarge, "The stored conversation is larger than 64 MiB: start anew.");
    }
    TRY_OK(memory.grow(std::ssize(row->blob(1)) * kCopiesInMemory));
    turns.push_back({std::exchange(id, row->text(0)), row->blob(1)});
  }
  return turns;
}

std::string text_of_turn(const ResponseTurn& turn) {
  if (turn.items) {
    return fmt::format("{}{}]}}", kItemsOpening, *turn.items);
  }
  return Json::object({{"version", kTurnVersion},
                       {"messages", chat::to_stored(turn.messages)},
                       {"sealed_turns", Json::strings(turn.sealed_turns)}})
      .dump();
}

Result<ResponseTurn> turn_from_text(const std::string& id, std::string_view text) {
  if (text.starts_with(kItemsOpening)) {
    return ResponseTurn{.items = RawItems(text.substr(kItemsOpening.size(),
                                                      text.size() - kItemsOpening.size() - 2))};
  }
  const Result<Json> stored = Json::parse(text);
  if (!stored || (*stored)["version"].as_int() != kTurnVersion) {
    return fail(Code::kCorrupt, "A stored response has a format that this version cannot read.");
  }
  ResponseTurn turn{.messages = chat::messages_from_stored((*stored)["messages"])};
  if (!turn.messages.empty()) {
    turn.messages.back().source.id = id;
  }
  for (const Json& sealed : (*stored)["sealed_turns"].items()) {
    turn.sealed_turns.push_back(sealed.as_string());
  }
  return turn;
}

template <typename RemoveBatch>
Status remove_in_batches(Database& database, const RemoveBatch& remove_batch) {
  std::int64_t removed = kRemovalBatch;
  while (removed == kRemovalBatch) {
    TRY(removed, database.write(remove_batch));
  }
  return {};
}

}  // namespace

ResponseStore::ResponseStore(Database& database, Keyring& keyring, const Clock& clock,
                             Millis retention, std::int64_t bytes_per_user)
    : database_(database),
      keyring_(keyring),
      clock_(clock),
      retention_(retention),
      quota_(database, kQuotaTable, bytes_per_user) {}

Status ResponseStore::save(const std::string& user_id, const NewResponse& response) {
  TRY(const std::string sealed_turn,
      keyring_.seal(user_id, turn_context(response.id), text_of_turn(response.turn)));
  TRY(const std::string sealed_body,
      keyring_.seal(user_id, body_context(response.id), response.body));
  TRY_OK(database_.write([&](Transaction& transaction) -> Status {
    TRY_OK(transaction.execute(
        "INSERT INTO responses (id, user_id, thread_id, previous_id, created_at, turn, response) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
        {response.id, user_id, response.thread_id.empty() ? response.id : response.thread_id,
         response.previous_id, clock_.now(), Blob{sealed_turn}, Blob{sealed_body}}));
    for (const std::string& item_id : response.item_ids) {
      TRY_OK(transaction.execute(
          "INSERT INTO response_items (response_id, id) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
          {response.id, item_id}));
    }
    return {};
  }));
  quota_.note_row(user_id, std::ssize(sealed_turn) + std::ssize(sealed_body));
  return {};
}

Result<std::string> ResponseStore::body(const std::string& user_id, const std::string& id,
                                        http::MemoryShare& memory) {
  const auto read = [&](Transaction& transaction) -> Result<std::optional<Row>> {
    TRY_OK(live_thread_id(transaction, user_id, id));
    return transaction.query_one("SELECT response FROM responses WHERE id = ?1", {id});
  };
  TRY(const std::optional<Row> row, database_.read(read));
  if (!row) {
    return not_found();
  }
  TRY_OK(memory.grow(std::ssize(row->blob(0)) * kCopiesInMemory));
  return keyring_.unseal(user_id, body_context(id), row->blob(0));
}

Result<ResponseThread> ResponseStore::thread(const std::string& user_id, const std::string& id,
                                             http::MemoryShare& memory) {
  ResponseThread thread;
  const auto read = [&](Transaction& transaction) -> Result<std::vector<SealedTurn>> {
    TRY(thread.id, live_thread_id(transaction, user_id, id));
    return read_turns(transaction, user_id, id, memory);
  };
  TRY(std::vector<SealedTurn> turns, database_.read(read));
  for (; !turns.empty(); turns.pop_back()) {
    TRY(const std::string text,
        keyring_.unseal(user_id, turn_context(turns.back().id), turns.back().bytes));
    TRY(thread.turns.emplace_back(), turn_from_text(turns.back().id, text));
  }
  return thread;
}

Result<std::string> ResponseStore::response_of_item(const std::string& user_id,
                                                    const std::string& item_id) {
  TRY(const std::optional<Row> row, database_.read([&](Transaction& transaction) {
    return transaction.query_one(
        "SELECT responses.id FROM response_items JOIN responses ON responses.id = response_id "
        "WHERE response_items.id = ?1 AND user_id = ?2 LIMIT 1",
        {item_id, user_id});
  }));
  return row ? row->text(0) : response_id_of_item(item_id);
}

Status ResponseStore::remove(const std::string& user_id, const std::string& id) {
  return database_.write([&](Transaction& transaction) -> Status {
    TRY_OK(live_thread_id(transaction, user_id, id));
    TRY_OK(transaction.execute("DELETE FROM responses WHERE id = ?1", {id}));
    return {};
  });
}

Status ResponseStore::remove_all_of(const std::string& user_id) {
  return remove_in_batches(database_, [&](Transaction& transaction) {
    return transaction.execute(
        "DELETE FROM responses WHERE id IN (SELECT id FROM responses WHERE user_id = ?1 LIMIT ?2)",
        {user_id, kRemovalBatch});
  });
}

Status ResponseStore::remove_expired() {
  return remove_in_batches(database_, [&](Transaction& transaction) {
    return transaction.execute(
        "DELETE FROM responses WHERE id IN (SELECT id FROM responses AS aged WHERE created_at < ?1 "
        "AND NOT EXISTS (SELECT 1 FROM responses AS recent "
        "WHERE recent.thread_id = aged.thread_id AND recent.created_at >= ?1) LIMIT ?2)",
        {clock_.now() - retention_, kRemovalBatch});
  });
}

Result<std::string> ResponseStore::live_thread_id(Transaction& transaction,
                                                  const std::string& user_id,
                                                  const std::string& id) const {
  TRY(const std::optional<Row> row,
      transaction.query_one(
          "SELECT thread_id FROM responses AS asked WHERE id = ?1 AND user_id = ?2 "
          "AND EXISTS (SELECT 1 FROM responses AS recent "
          "WHERE recent.thread_id = asked.thread_id AND recent.created_at >= ?3)",
          {id, user_id, clock_.now() - retention_}));
  if (!row) {
    return not_found();
  }
  return row->text(0);
}

}  // namespace sandgate::api

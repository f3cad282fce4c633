#include "gateway/web/conversation_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "gateway/web/conversation_rows.h"
#include "gateway/web/projects.h"

namespace sandgate::web {
namespace {

constexpr std::int64_t kBytesPerConversation = 16 * kKiB;

std::string seal_header(const SecretKey& key, const Conversation& conversation) {
  return RowCipher(key, conversation.id)
      .close("header", Json::object({{"title", conversation.title},
                                     {"workspace", conversation.named_workspace},
                                     {"model", conversation.model},
                                     {"version", conversation.version}}));
}

// A conversation from before `keeps_data` was stored is as private as its last turn.
Result<bool> last_turn_kept_data(Transaction& tx, const SecretKey& key, const std::string& id) {
  TRY(const auto last, tx.query_one("SELECT id, prompt FROM conversation_turns "
                                    "WHERE conversation_id = ?1 ORDER BY position DESC LIMIT 1",
                                    {id}));
  if (!last) {
    return false;
  }
  TRY(const Json prompt, RowCipher(key, last->text(0)).open("prompt", last->blob(1)));
  return prompt["keep_data_in_sandbox"].as_bool();
}

// From: id, user_id, updated_at, header, keeps_data, project_id.
Result<Conversation> read_conversation(Transaction& tx, const SecretKey& key, const Row& row) {
  TRY(const Json header, RowCipher(key, row.text(0)).open("header", row.blob(3)));
  Conversation conversation{.id = row.text(0),
                            .user_id = row.text(1),
                            .title = header["title"].as_string(),
                            .named_workspace = header["workspace"].as_string(),
                            .keep_data_in_sandbox = row.integer(4) != 0,
                            .updated_at = row.integer(2),
                            .project_id = row.text(5),
                            .model = header["model"].as_string(),
                            .version = header["version"].as_string()};
  if (row.is_null(4)) {
    TRY(conversation.keep_data_in_sandbox, last_turn_kept_data(tx, key, conversation.id));
  }
  return conversation;
}

Result<Conversation> find_conversation(Transaction& tx, const SecretKey& key,
                                       const std::string& user_id, const std::string& id) {
  TRY(const auto row, tx.query_one("SELECT id, user_id, updated_at, header, keeps_data, project_id "
                                   "FROM conversations WHERE id = ?1 AND user_id = ?2",
                                   {id, user_id}));
  if (!row) {
    return no_such("conversation");
  }
  return read_conversation(tx, key, *row);
}

// The words in the database and in replies, in the order of TurnStatus.
constexpr std::array<std::string_view, 5> kStatusNames = {"running", "done", "stopped", "failed",
                                                          "interrupted"};

std::string_view name_of(TurnStatus status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

TurnStatus status_named(std::string_view name) {
  const auto* found = std::ranges::find(kStatusNames, name);
  return found == kStatusNames.end() ? TurnStatus::kFailed
                                     : static_cast<TurnStatus>(found - kStatusNames.begin());
}

// From: id, parent_id, created_at, status, its node's id if that is alive, prompt, answer,
// rating, and perhaps transcript.
Result<Turn> read_turn(const SecretKey& key, const Row& row) {
  constexpr std::size_t kTranscriptColumn = 8;
  Turn turn{.id = row.text(0),
            .parent_id = row.text(1),
            .status = status_named(row.text(3)),
            .created_at = row.integer(2),
            .rating = row.text(7)};
  if (turn.status == TurnStatus::kRunning && row.is_null(4)) {
    turn.status = TurnStatus::kInterrupted;
  }
  const RowCipher cipher(key, row.text(0));
  TRY(turn.prompt, cipher.open("prompt", row.blob(5)));
  TRY(turn.answer, cipher.open("answer", row.blob(6)));
  if (row.cells.size() > kTranscriptColumn) {
    TRY(turn.transcript, cipher.open("transcript", row.blob(kTranscriptColumn)));
  }
  return turn;
}

Status mark_interrupted(Transaction& tx, const std::string& turn_id) {
  TRY_OK(tx.execute("UPDATE conversation_turns SET status = ?2 WHERE id = ?1 AND status = ?3",
                    {turn_id, name_of(TurnStatus::kInterrupted), name_of(TurnStatus::kRunning)}));
  return {};
}

Result<std::int64_t> next_position(Transaction& tx, const std::string& conversation_id) {
  TRY(const auto last,
      tx.query_one("SELECT position, status, (SELECT id FROM nodes WHERE id = node_id), id "
                   "FROM conversation_turns WHERE conversation_id = ?1 "
                   "ORDER BY position DESC LIMIT 1",
                   {conversation_id}));
  if (!last) {
    return 1;
  }
  if (status_named(last->text(1)) == TurnStatus::kRunning) {
    if (!last->is_null(2)) {
      return fail(Code::kConflict, "This conversation is still answering. Wait for it, or stop it.",
                  "conversation_busy");
    }
    // A node that was only cut off may come back, and must then find this turn ended.
    TRY_OK(mark_interrupted(tx, last->text(3)));
  }
  if (last->integer(0) >= ConversationStore::kMaxTurns) {
    return fail(Code::kTooLarge,
                fmt::format("A conversation holds at most {} turns. Start a new one.",
                            ConversationStore::kMaxTurns),
                "conversation_full");
  }
  return last->integer(0) + 1;
}

Status delete_conversation(Transaction& tx, const std::string& id) {
  TRY_OK(tx.execute("DELETE FROM conversation_files WHERE conversation_id = ?1", {id}));
  TRY_OK(tx.execute("DELETE FROM conversation_turns WHERE conversation_id = ?1", {id}));
  TRY_OK(tx.execute("DELETE FROM conversations WHERE id = ?1", {id}));
  return {};
}

}  // namespace

std::string Conversation::own_workspace() const { return "chat-" + id.substr(id.find('_') + 1); }

std::string Conversation::workspace() const {
  return named_workspace.empty() ? own_workspace() : named_workspace;
}

void ConversationChange::apply_to(Conversation& conversation) const {
  conversation.title = title.value_or(conversation.title);
  conversation.named_workspace = named_workspace.value_or(conversation.named_workspace);
  conversation.keep_data_in_sandbox =
      keep_data_in_sandbox.value_or(conversation.keep_data_in_sandbox);
  conversation.project_id = project_id.value_or(conversation.project_id);
  conversation.model = model.value_or(conversation.model);
  conversation.version = version.value_or(conversation.version);
}

Json to_json(const Conversation& conversation) {
  return Json::object({{"id", conversation.id},
                       {"title", conversation.title},
                       {"workspace", conversation.workspace()},
                       {"own_workspace", conversation.own_workspace()},
                       {"keep_data_in_sandbox", conversation.keep_data_in_sandbox},
                       {"project_id", conversation.project_id},
                       {"model", conversation.model},
                       {"version", conversation.version},
                       {"updated_at", format_time(conversation.updated_at)}});
}

Json to_json(const Turn& turn) {
  return Json::object({{"id", turn.id},
                       {"parent_id", turn.parent_id},
                       {"status", name_of(turn.status)},
                       {"created_at", format_time(turn.created_at)},
                       {"rating", turn.rating},
                       {"prompt", turn.prompt},
                       {"answer", turn.answer}});
}

Status ConversationStore::create(Conversation& conversation) {
  conversation.id = new_id("conv");
  conversation.updated_at = clock_->now();
  TRY(const SecretKey key, keyring_->key_of(conversation.user_id));
  const std::string header = seal_header(key, conversation);
  return database_->write([&](Transaction& tx) -> Status {
    TRY_OK(check_quota(tx, conversation.user_id, kBytesPerConversation, quota_bytes_));
    TRY_OK(tx.execute(
        "INSERT INTO conversations (id, user_id, header, stored_bytes, updated_at, "
        "keeps_data, project_id) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
        {conversation.id, conversation.user_id, Blob{header}, kBytesPerConversation,
         conversation.updated_at, conversation.keep_data_in_sandbox, conversation.project_id}));
    return spread_privacy(tx, conversation);
  });
}

Result<Conversation> ConversationStore::get(const std::string& user_id, const std::string& id) {
  TRY(const SecretKey key, keyring_->key_of(user_id));
  return database_->read([&](Transaction& tx) { return find_conversation(tx, key, user_id, id); });
}

Result<std::vector<Conversation>> ConversationStore::list(const std::string& user_id,
                                                          const std::string& project_id,
                                                          const std::optional<Conversation>& last,
                                                          int limit) {
  const Conversation bound =
      last.value_or(Conversation{.updated_at = std::numeric_limits<UnixMillis>::max()});
  TRY(const SecretKey key, keyring_->key_of(user_id));
  return database_->read([&](Transaction& tx) -> Result<std::vector<Conversation>> {
    TRY(const auto rows,
        tx.query(
            "SELECT id, user_id, updated_at, header, keeps_data, project_id FROM conversations "
            "WHERE user_id = ?1 AND (updated_at, id) < (?2, ?3) AND (?5 = '' OR project_id = ?5) "
            "ORDER BY updated_at DESC, id DESC LIMIT ?4",
            {user_id, bound.updated_at, bound.id, limit, project_id}));
    std::vector<Conversation> conversations;
    for (const Row& row : rows) {
      TRY(Conversation conversation, read_conversation(tx, key, row));
      conversations.push_back(std::move(conversation));
    }
    return conversations;
  });
}

Result<Conversation> ConversationStore::change(const Conversation& conversation,
                                               const ConversationChange& change) {
  TRY(const SecretKey key, keyring_->key_of(conversation.user_id));
  return database_->write([&](Transaction& tx) -> Result<Conversation> {
    TRY(Conversation changed, find_conversation(tx, key, conversation.user_id, conversation.id));
    change.apply_to(changed);
    const std::string header = seal_header(key, changed);
    TRY_OK(tx.execute(
        "UPDATE conversations SET header = ?2, keeps_data = ?3, project_id = ?4 WHERE id = ?1",
        {changed.id, Blob{header}, changed.keep_data_in_sandbox, changed.project_id}));
    if (change.keep_data_in_sandbox == false) {
      TRY_OK(lift_privacy(tx, changed));
    } else if (change.keep_data_in_sandbox || change.project_id) {
      TRY_OK(spread_privacy(tx, changed));
    }
    return changed;
  });
}

Status ConversationStore::remove(const Conversation& conversation) {
  return database_->write(
      [&](Transaction& tx) { return delete_conversation(tx, conversation.id); });
}

Status ConversationStore::erase_user(const std::string& user_id) {
  TRY(const auto rows, database_->read([&](Transaction& tx) {
    return tx.query("SELECT id FROM conversations WHERE user_id = ?1", {user_id});
  }));
  // One at a time, so that charges never wait behind a long transaction.
  for (const Row& row : rows) {
    TRY_OK(remove({.id = row.text(0)}));
  }
  return {};
}

Result<std::vector<Turn>> ConversationStore::turns(const Conversation& conversation,
                                                   const std::string& account_id) {
  TRY(const SecretKey key, keyring_->key_of(conversation.user_id));
  std::vector<Turn> turns;
  const auto add = [&](const Row& row) -> Status {
    TRY(Turn turn, read_turn(key, row));
    turns.push_back(std::move(turn));
    return {};
  };
  TRY_OK(database_->report(account_id, [&](Transaction& tx) {
    turns.clear();
    return tx.for_each(
        "SELECT id, parent_id, created_at, status, (SELECT id FROM nodes WHERE id = node_id), "
        "prompt, answer, rating FROM conversation_turns WHERE conversation_id = ?1 ORDER BY "
        "position",
        {conversation.id}, add);
  }));
  return turns;
}

Result<Turn> ConversationStore::turn(const Conversation& conversation, const std::string& id) {
  TRY(const auto row, database_->read([&](Transaction& tx) {
    return tx.query_one(
        "SELECT id, parent_id, created_at, status, (SELECT id FROM nodes WHERE id = node_id), "
        "prompt, answer, rating FROM conversation_turns WHERE conversation_id = ?1 AND id = ?2",
        {conversation.id, id});
  }));
  if (!row) {
    return no_such("turn");
  }
  TRY(const SecretKey key, keyring_->key_of(conversation.user_id));
  return read_turn(key, *row);
}

Result<std::vector<Turn>> ConversationStore::history(const Conversation& conversation,
                                                     const std::string& last_id) {
  TRY(const SecretKey key, keyring_->key_of(conversation.user_id));
  std::vector<Turn> turns;
  // One short read for each turn, so that a long history delays nobody's authentication.
  for (std::string id = last_id; !id.empty(); id = turns.back().parent_id) {
    TRY(const auto row, database_->read([&](Transaction& tx) {
      return tx.query_one(
          "SELECT id, parent_id, created_at, status, (SELECT id FROM nodes WHERE id = node_id), "
          "prompt, answer, rating, transcript FROM conversation_turns "
          "WHERE conversation_id = ?1 AND id = ?2",
          {conversation.id, id});
    }));
    if (!row) {
      return no_such("turn");
    }
    TRY(Turn turn, read_turn(key, *row));
    turns.push_back(std::move(turn));
  }
  std::ranges::reverse(turns);
  return turns;
}

Status ConversationStore::begin_turn(const Conversation& conversation, const Turn& turn) {
  TRY_OK(database_->check_room());  // Nobody should pay for an answer that cannot be stored.
  TRY(const SecretKey key, keyring_->key_of(conversation.user_id));
  const RowCipher cipher(key, turn.id);
  const std::string prompt = cipher.close("prompt", turn.prompt);
  const std::string answer = cipher.close("answer", turn.answer);
  const std::string transcript = cipher.close("transcript", turn.transcript);
  return database_->write([&](Transaction& tx) -> Status {
    // Only change() switches privacy off, so a message cannot undo what another tab just chose.
    TRY_OK(tx.execute(
        "UPDATE conversations SET updated_at = ?2, "
        "keeps_data = CASE WHEN keeps_data = 1 THEN keeps_data ELSE ?3 END WHERE id = ?1",
        {conversation.id, clock_->now(), conversation.keep_data_in_sandbox}));
    TRY_OK(spread_privacy(tx, conversation));
    TRY(const std::int64_t position, next_position(tx, conversation.id));
    const std::int64_t bytes = kBytesPerRow + std::ssize(prompt);
    TRY_OK(check_quota(tx, conversation.user_id, bytes, quota_bytes_));
    TRY_OK(count_bytes(tx, conversation.id, bytes));
    TRY_OK(tx.execute(
        "INSERT INTO conversation_turns (id, conversation_id, position, parent_id, created_at, "
        "status, node_id, stop_requested, prompt, answer, transcript) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 0, ?8, ?9, ?10)",
        {turn.id, conversation.id, position, turn.parent_id, turn.created_at, name_of(turn.status),
         node_id_, Blob{prompt}, Blob{answer}, Blob{transcript}}));
    return {};
  });
}

Status ConversationStore::save_checkpoints(std::span<const Checkpoint> checkpoints) {
  std::map<std::string_view, std::string> answers;  // Sealed, by turn id.
  for (const Checkpoint& checkpoint : checkpoints) {
    TRY(const SecretKey key, keyring_->key_of(checkpoint.user_id));
    answers[checkpoint.turn_id] =
        RowCipher(key, checkpoint.turn_id).close("answer", checkpoint.answer);
  }
  const auto save = [&](Transaction& tx) -> Status {
    for (const auto& answer : answers) {
      TRY_OK(tx.execute("UPDATE conversation_turns SET answer = ?2 WHERE id = ?1 AND status = ?3",
                        {answer.first, Blob{answer.second}, name_of(TurnStatus::kRunning)}));
    }
    return {};
  };
  return database_->write(save, Durability::kLazy);
}

Status ConversationStore::finish_turn(const Conversation& conversation, const Turn& turn) {
  TRY(const SecretKey key, keyring_->key_of(conversation.user_id));
  const RowCipher cipher(key, turn.id);
  const std::string answer = cipher.close("answer", turn.answer);
  const std::string transcript = cipher.close("transcript", turn.transcript);
  return database_->write([&](Transaction& tx) -> Status {
    TRY_OK(tx.execute(
        "UPDATE conversation_turns SET status = ?2, answer = ?3, transcript = ?4 WHERE id = ?1",
        {turn.id, name_of(turn.status), Blob{answer}, Blob{transcript}}));
    return count_bytes(tx, conversation.id, std::ssize(answer) + std::ssize(transcript));
  });
}

Status ConversationStore::rate(const Turn& turn, const std::string& rating) {
  TRY_OK(database_->write([&](Transaction& tx) {
    return tx.execute("UPDATE conversation_turns SET rating = ?2 WHERE id = ?1", {turn.id, rating});
  }));
  return {};
}

Status ConversationStore::decide(const Turn& turn, const std::string& call_id, bool is_allowed) {
  // The first word on a call stands, since the call may already be under way.
  TRY_OK(database_->write([&](Transaction& tx) {
    return tx.execute(
        "UPDATE conversation_turns SET decision = ?2 WHERE id = ?1 AND decision <> ?3",
        {turn.id, call_id + (is_allowed ? ":yes" : ":no"),
         call_id + (is_allowed ? ":no" : ":yes")});
  }));
  return {};
}

Result<std::optional<bool>> ConversationStore::decision_on(const Turn& turn,
                                                           const std::string& call_id) {
  TRY(const auto row, database_->read([&](Transaction& tx) {
    return tx.query_one("SELECT decision FROM conversation_turns WHERE id = ?1", {turn.id});
  }));
  if (!row || !row->text(0).starts_with(call_id + ':')) {
    return std::nullopt;
  }
  return row->text(0).ends_with(":yes");
}

Status ConversationStore::request_stop(const Conversation& conversation) {
  TRY_OK(database_->write([&](Transaction& tx) {
    return tx.execute(
        "UPDATE conversation_turns SET stop_requested = 1 "
        "WHERE conversation_id = ?1 AND status = ?2",
        {conversation.id, name_of(TurnStatus::kRunning)});
  }));
  return {};
}

Result<std::map<std::string, Wish>> ConversationStore::running_here() {
  TRY(const auto rows, database_->read([&](Transaction& tx) {
    // The status is a literal, or the partial index would not be used.
    return tx.query(
        "SELECT id, stop_requested FROM conversation_turns "
        "WHERE node_id = ?1 AND status = 'running'",
        {node_id_});
  }));
  std::map<std::string, Wish> wishes;
  for (const Row& row : rows) {
    wishes[row.text(0)] = row.integer(1) == 0 ? Wish::kGoOn : Wish::kStop;
  }
  return wishes;
}

Status ConversationStore::interrupt(const std::string& turn_id) {
  return database_->write([&](Transaction& tx) { return mark_interrupted(tx, turn_id); });
}

}  // namespace sandgate::web

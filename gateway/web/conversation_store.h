// Conversations and their turns, sealed with each user's key.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/json.h"
#include "common/keyring.h"

namespace sandgate::web {

struct Conversation {
  std::string id;
  std::string user_id;
  std::string title;
  std::string named_workspace;  // Empty while it uses its own.
  bool keep_data_in_sandbox = false;
  UnixMillis updated_at = 0;
  std::string project_id;
  // What the person chose, so that a reload changes nothing. Either may be empty.
  std::string model;
  std::string version;  // The page's own name for the line of turns on show.

  [[nodiscard]] std::string own_workspace() const;
  [[nodiscard]] std::string workspace() const;
};

enum class TurnStatus : std::uint8_t {
  kRunning,
  kDone,
  kStopped,
  kFailed,
  kInterrupted,  // Its server stopped or died.
};

struct Turn {
  std::string id;
  std::string parent_id;
  TurnStatus status = TurnStatus::kRunning;
  UnixMillis created_at = 0;
  std::string rating;  // "good", "bad" or empty.
  Json prompt;         // See prompt.h.
  Json answer;         // See live_answer.h.
  Json transcript;     // What the model is sent of this turn later on. Only history() reads it.
};

// The members that are set replace the conversation's.
struct ConversationChange {
  std::optional<std::string> title;
  std::optional<std::string> named_workspace;
  std::optional<bool> keep_data_in_sandbox;
  std::optional<std::string> project_id;
  std::optional<std::string> model;
  std::optional<std::string> version;

  void apply_to(Conversation& conversation) const;
};

// A running turn's answer so far.
struct Checkpoint {
  std::string user_id;
  std::string turn_id;
  Json answer;
};

enum class Wish : std::uint8_t { kGoOn, kStop };

Json to_json(const Conversation& conversation);
Json to_json(const Turn& turn);

// Thread-safe. Only get() and list() check the owner, and the other calls take what they gave.
class ConversationStore {
 public:
  static constexpr int kMaxTurns = 2000;

  // A user whose conversations hold `quota_bytes` can add no conversation or turn. An answer that
  // is running is still stored, because it has been paid for. A turn begun here counts as running
  // for as long as the ledger counts the node `node_id` as alive.
  ConversationStore(Database& database, Keyring& keyring, std::string node_id,
                    std::int64_t quota_bytes, const Clock& clock = system_clock())
      : database_(&database),
        keyring_(&keyring),
        node_id_(std::move(node_id)),
        quota_bytes_(quota_bytes),
        clock_(&clock) {}

  Status create(Conversation& conversation);  // Fills in the id and the time.
  Result<Conversation> get(const std::string& user_id, const std::string& id);
  // The newest first, from after `last`, of which only the time and the id count. An empty
  // `project_id` takes in all.
  Result<std::vector<Conversation>> list(const std::string& user_id, const std::string& project_id,
                                         const std::optional<Conversation>& last, int limit);
  // Atomic, so that it undoes no other change. Returns the conversation as it then is.
  Result<Conversation> change(const Conversation& conversation, const ConversationChange& change);
  Status remove(const Conversation& conversation);
  Status erase_user(const std::string& user_id);

  // The oldest first. This can be a long read, so it takes turns with the account's other reports.
  Result<std::vector<Turn>> turns(const Conversation& conversation, const std::string& account_id);
  Result<Turn> turn(const Conversation& conversation, const std::string& id);
  // The line of turns that ends in `last_id`, the oldest first.
  Result<std::vector<Turn>> history(const Conversation& conversation, const std::string& last_id);

  // kConflict while another turn of the conversation runs. If `conversation` keeps its data in the
  // sandbox, that is stored with the turn.
  Status begin_turn(const Conversation& conversation, const Turn& turn);
  Status save_checkpoints(std::span<const Checkpoint> checkpoints);
  // kNotFound if the conversation was deleted meanwhile.
  Status finish_turn(const Conversation& conversation, const Turn& turn);
  Status rate(const Turn& turn, const std::string& rating);
  // The person's word on a tool call reaches its run through the store, whichever node has it.
  Status decide(const Turn& turn, const std::string& call_id, bool is_allowed);
  Result<std::optional<bool>> decision_on(const Turn& turn, const std::string& call_id);
  Status request_stop(const Conversation& conversation);
  // The turns that are stored as running on this node, by id.
  Result<std::map<std::string, Wish>> running_here();
  // Ends a turn that is stored as running, but whose run is gone.
  Status interrupt(const std::string& turn_id);

 private:
  Database* database_;
  Keyring* keyring_;
  std::string node_id_;
  std::int64_t quota_bytes_;
  const Clock* clock_;
};

}  // namespace sandgate::web

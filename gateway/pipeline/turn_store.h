// Keeps, encrypted, what a client cannot carry from one request to the next.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/keyring.h"
#include "gateway/chat/message.h"
#include "gateway/pipeline/fingerprint.h"
#include "gateway/pipeline/recent_answers.h"
#include "gateway/pipeline/user_quota.h"

namespace sandgate::pipeline {

// Points to the turn behind an earlier answer of the same conversation.
struct TurnLink {
  std::string key;          // Empty when there is no such turn.
  std::string fingerprint;  // Of that answer.
};

// The truth behind one answer that a client saw.
struct StoredTurn {
  std::vector<chat::Message> transcript;  // Empty when the client's own copy is all there is.
  std::string model;
  std::int64_t warm_tokens = 0;
  UnixMillis time = 0;

  std::string effort;  // As in RouteInfo.

  // Turns of format 1 have none of the following.
  std::string fingerprint;
  std::string digest;
  TurnLink parent;
  std::string workspace;             // Empty when the model could not run code.
  bool workspace_is_unused = false;  // Sandgate chose it, and it has had neither code nor files.
  std::string session;  // In a named workspace, once the conversation has run code there.

  [[nodiscard]] bool is_format_1() const { return digest.empty(); }
};

struct TurnLookup {
  std::optional<StoredTurn> turn;
  std::string key;            // The turn's own, also when an alias led to it.
  bool is_ambiguous = false;  // Several answers have had this alias, or one that is not kept.
};

// Reads one user's turns, in one transaction.
class TurnReader {
 public:
  TurnReader(Transaction& transaction, const std::string& user_id, const SecretKey& user_key)
      : transaction_(transaction), user_id_(user_id), user_key_(user_key) {}

  // By its key or by an alias. A turn is found only once. kTooLarge once 64 MB have been read.
  Result<TurnLookup> find(const std::string& key);

 private:
  Transaction& transaction_;
  const std::string& user_id_;
  const SecretKey& user_key_;
  std::set<std::string> found_;
  std::int64_t bytes_ = 0;
};

// What is written of an answer that has no stored turn. In each case an alias that is in the
// database already becomes ambiguous, and this node keeps the aliases in memory for a while.
enum class Trace : std::uint8_t {
  kNone,           // No new row, as `store: false` promises.
  kForAgentUsers,  // Its aliases, if the user has had a turn with a workspace.
  kAlways,
};

enum class Claim : std::uint8_t { kRefused, kTaken, kHeldAlready };

// Thread-safe.
class TurnStore {
 public:
  TurnStore(Database& database, Keyring& keyring, std::int64_t bytes_per_user);

  // An alias that another answer has had becomes ambiguous, and from then on leads to no turn. A
  // turn that would take too much of the user's quota is kept without its transcript.
  Status put(const std::string& user_id, const std::string& key,
             const std::vector<std::string>& aliases, const StoredTurn& turn);
  // For every answer that goes out without put(), so that its text leads to no other answer's turn.
  Status note_unstored(const std::string& user_id, const AnswerKeys& keys, Trace trace);
  // A forwarded answer has no aliases, so this node remembers its gist for a while instead.
  void note_forwarded(const std::string& user_id, const std::string& gist) {
    recent_unstored_.add(user_id, gist);
  }
  [[nodiscard]] bool was_forwarded(const std::string& user_id, const std::string& gist) const {
    return recent_unstored_.contains(user_id, gist);
  }
  // Whether the user has had a turn with a workspace.
  Result<bool> has_used_loop(const std::string& user_id);
  Status read(const std::string& user_id, const std::function<Status(TurnReader&)>& body);

  // The first claimant of a turn gets its unused workspace, until that one releases the claim.
  // Nobody gets a workspace that a request has named.
  Result<Claim> claim(const std::string& user_id, const std::string& key,
                      const std::string& workspace, const std::string& claimant);
  Status note_named_workspace(const std::string& user_id, const std::string& workspace);
  Status release_claim(const std::string& user_id, const std::string& key);

  // These two store nothing: the client carries the text. It opens only for the same user.
  Result<std::string> seal_for_client(const std::string& user_id, const StoredTurn& turn);
  Result<StoredTurn> open_from_client(const std::string& user_id, std::string_view text);

  Status erase_user(const std::string& user_id);
  // Their aliases stay ambiguous for a year, because their clients may still send them back.
  Status erase_older_than(UnixMillis time);

 private:
  Result<bool> has_turns(const std::string& user_id);
  Status write_marks(const std::string& user_id, const std::vector<std::string>& rows);

  Database& database_;
  Keyring& keyring_;
  std::int64_t max_turn_bytes_;
  RecentAnswers recent_unstored_;
  UserQuota turn_quota_;
  UserQuota mark_quota_;
};

}  // namespace sandgate::pipeline

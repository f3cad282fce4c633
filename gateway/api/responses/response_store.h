// Stored responses, encrypted per user. Each holds only its own turn, so a long conversation is
// stored once, and deleting a response removes its content for good.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/keyring.h"
#include "gateway/chat/message.h"
#include "gateway/http/budget.h"
#include "gateway/pipeline/user_quota.h"

namespace sandgate::api {

// Items as JSON text, with commas between them and no brackets around them.
using RawItems = std::string;

// A response's input and its answer. One that was forwarded has only `items`.
struct ResponseTurn {
  std::vector<chat::Message> messages;
  std::vector<std::string> sealed_turns;  // Those that its input carried.
  std::optional<RawItems> items;
};

struct ResponseThread {
  std::string id;                   // That of its first response.
  std::vector<ResponseTurn> turns;  // The oldest first.
};

struct NewResponse {
  std::string id;
  std::string thread_id;  // Empty for the first of a thread.
  std::string previous_id;
  ResponseTurn turn;
  std::vector<std::string> item_ids;  // Of its output, if a provider chose them.
  std::string body;                   // The reply, as JSON text.
};

// Thread-safe. Another user's response is kNotFound, like one that never was.
class ResponseStore {
 public:
  static constexpr std::size_t kMaxThreadBytes = std::size_t{64} * 1024 * 1024;

  // A thread is kept for `retention` after its newest response, as far as the quota allows.
  ResponseStore(Database& database, Keyring& keyring, const Clock& clock, Millis retention,
                std::int64_t bytes_per_user);

  // On disk when it returns.
  Status save(const std::string& user_id, const NewResponse& response);
  // A short request can ask for much here, so what these two read is counted in `memory`.
  Result<std::string> body(const std::string& user_id, const std::string& id,
                           http::MemoryShare& memory);
  // The conversation up to and including the response.
  Result<ResponseThread> thread(const std::string& user_id, const std::string& id,
                                http::MemoryShare& memory);
  // The id of the response whose output has the item, which need not be stored any more.
  Result<std::string> response_of_item(const std::string& user_id, const std::string& item_id);
  Status remove(const std::string& user_id, const std::string& id);
  Status remove_all_of(const std::string& user_id);
  Status remove_expired();

 private:
  // The id of the response's thread, unless that has expired.
  Result<std::string> live_thread_id(Transaction& transaction, const std::string& user_id,
                                     const std::string& id) const;

  Database& database_;
  Keyring& keyring_;
  const Clock& clock_;
  Millis retention_;
  pipeline::UserQuota quota_;
};

}  // namespace sandgate::api

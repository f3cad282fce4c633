// Takes the notes of ended requests to the database and to a collector of traces, in the
// background. No request ever waits for either.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "common/periodic.h"
#include "gateway/admin/requests/settings.h"
#include "gateway/admin/requests/store.h"
#include "gateway/http/client/blocking_client.h"

namespace sandgate::requests {

// Notes that wait to be delivered. Thread-safe.
class Outbox {
 public:
  using Deliver = std::function<Status(std::span<const RequestNotes>)>;

  explicit Outbox(Deliver deliver) : deliver_(std::move(deliver)) {}

  // It is dropped if very many wait.
  void add(RequestNotes notes);
  // After kUnavailable they stay for the next time. Any other failure drops a batch.
  Status deliver_all();
  [[nodiscard]] std::int64_t dropped() const { return dropped_; }

 private:
  Deliver deliver_;
  std::mutex delivering_;
  std::mutex mutex_;  // Guards the batches, of which only the last can grow.
  std::deque<std::vector<RequestNotes>> batches_;
  std::atomic<std::int64_t> dropped_ = 0;
};

// Thread-safe.
class RequestLog final : public RequestSink {
 public:
  RequestLog(Database& database, Settings settings);
  ~RequestLog();

  void add(RequestNotes notes) override;
  // Before a search, so that it finds what has just ended on this node.
  void catch_up();
  Status erase_user(const std::string& user_id);
  [[nodiscard]] std::int64_t dropped() const {
    return for_store_.dropped() + for_collector_.dropped();
  }

 private:
  Status send_traces(std::span<const RequestNotes> requests);

  Database& database_;
  const Settings settings_;
  http::BlockingClient client_;
  Outbox for_store_;
  Outbox for_collector_;
  std::atomic<std::int64_t> strangers_ = 0;  // Requests without an account, in this minute.
  std::vector<std::unique_ptr<Periodic>> chores_;
};

}  // namespace sandgate::requests

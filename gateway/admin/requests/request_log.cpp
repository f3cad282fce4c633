#include "gateway/admin/requests/request_log.h"

#include <fmt/core.h>

#include "common/log.h"
#include "gateway/admin/requests/traces.h"

namespace sandgate::requests {
namespace {

constexpr std::size_t kNotesInBatch = 256;
constexpr std::size_t kMostWaitingBatches = 80;
constexpr Millis kStoreInterval = 100;
constexpr Millis kCollectorTimeout = 5 * kSecond;
// Anyone can send requests without a key, and must not push the others out of the log.
constexpr std::int64_t kStrangersPerMinute = 60;

}  // namespace

void Outbox::add(RequestNotes notes) {
  const std::lock_guard lock(mutex_);
  if (batches_.empty() || batches_.back().size() == kNotesInBatch) {
    if (batches_.size() >= kMostWaitingBatches) {
      ++dropped_;
      return;
    }
    batches_.emplace_back().reserve(kNotesInBatch);
  }
  batches_.back().push_back(std::move(notes));
}

Status Outbox::deliver_all() {
  const std::lock_guard turn(delivering_);
  std::unique_lock lock(mutex_);
  for (std::size_t left = batches_.size(); left > 0; --left) {
    std::vector<RequestNotes> batch = std::move(batches_.front());
    batches_.pop_front();
    lock.unlock();
    Status delivered = deliver_(batch);
    if (!delivered && delivered.error().code == Code::kUnavailable) {
      lock.lock();
      batches_.push_front(std::move(batch));
      return delivered;
    }
    if (!delivered) {
      dropped_ += std::ssize(batch);
      return delivered;
    }
    batch.clear();
    lock.lock();
  }
  return {};
}

RequestLog::RequestLog(Database& database, Settings settings)
    : database_(database),
      settings_(std::move(settings)),
      for_store_([this](std::span<const RequestNotes> requests) -> Status {
        TRY_OK(database_.check_room());  // What is left of the disk is the ledger's.
        return Store(database_).add(requests);
      }),
      for_collector_(std::bind_front(&RequestLog::send_traces, this)) {
  const auto trim = [this] {
    strangers_ = 0;
    return Store(database_).trim(system_clock().now() - settings_.lifetime, settings_.max_entries);
  };
  chores_.push_back(start_chore("request_log_expiry", kMinute, trim));
  chores_.back()->run_soon();
  chores_.push_back(
      start_chore("request_log", kStoreInterval, [this] { return for_store_.deliver_all(); }));
  if (!settings_.traces_url.empty()) {
    chores_.push_back(
        start_chore("traces", kSecond, [this] { return for_collector_.deliver_all(); }));
  }
}

RequestLog::~RequestLog() {
  chores_.clear();
  for (Outbox* outbox : {&for_store_, &for_collector_}) {
    if (const Status delivered = outbox->deliver_all(); !delivered) {
      log::warn("request_notes_lost", {{"error", delivered.error().message}});
    }
  }
}

void RequestLog::add(RequestNotes notes) {
  if (notes.caller.account_id.empty() && ++strangers_ > kStrangersPerMinute) {
    return;
  }
  if (!settings_.traces_url.empty() && is_sampled(notes)) {
    for_collector_.add(notes);
  }
  if (settings_.lifetime > 0) {
    for_store_.add(std::move(notes));
  }
}

// The search shows what is stored, even if nothing more can be.
void RequestLog::catch_up() { std::ignore = for_store_.deliver_all(); }

Status RequestLog::erase_user(const std::string& user_id) {
  catch_up();
  return Store(database_).erase_user(user_id);
}

// OTLP says which statuses are worth another try.
Status RequestLog::send_traces(std::span<const RequestNotes> requests) {
  const std::string body = export_request(requests, settings_.service_name).dump();
  http::BlockingCall call{.method = "POST",
                          .url = settings_.traces_url,
                          .headers = settings_.traces_headers,
                          .body = body,
                          .timeout = kCollectorTimeout};
  call.headers.emplace_back("Content-Type: application/json");
  const Result<http::WholeReply> reply = client_.send(call);
  if (!reply) {
    return fail(Code::kUnavailable, reply.error().message);
  }
  const int status = reply->status;
  const bool may_pass = status == 429 || status == 502 || status == 503 || status == 504;
  return status / 100 == 2 ? Status()
                           : fail(may_pass ? Code::kUnavailable : Code::kUpstream,
                                  fmt::format("HTTP {}", status));
}

}  // namespace sandgate::requests

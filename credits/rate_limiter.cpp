#include "credits/rate_limiter.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <span>
#include <unordered_map>
#include <variant>

#include "credits/account_locks.h"

namespace sandgate::credits {
namespace {

// What was used within one second. It counts until a minute after its last use.
struct Slot {
  UnixMillis last_use = 0;
  std::int64_t requests = 0;
  std::int64_t tokens = 0;
};

struct Window {
  void expire(UnixMillis now) {
    while (!slots.empty() && slots.front().last_use + kMinute <= now) {
      slots.pop_front();
    }
  }

  Slot& current(UnixMillis now) {
    if (slots.empty() || slots.back().last_use / kSecond < now / kSecond) {
      slots.emplace_back();
    }
    slots.back().last_use = std::max(slots.back().last_use, now);
    return slots.back();
  }

  // How long until `wanted` more fit under `limit`; 0 if they fit now.
  [[nodiscard]] Millis wait_for(std::int64_t Slot::* counter, std::int64_t wanted,
                                std::int64_t limit, UnixMillis now) const {
    std::int64_t used = wanted;
    for (auto slot = slots.rbegin(); limit > 0 && slot != slots.rend(); ++slot) {
      used += (*slot).*counter;
      if (used > limit) {
        return std::min(slot->last_use + kMinute - now, kMinute);
      }
    }
    return 0;
  }

  std::deque<Slot> slots;
  std::int64_t running = 0;
};

Failure over_limit(std::int64_t limit, std::string_view unit, Millis wait) {
  return fail_retry(Code::kRateLimited,
                    fmt::format("This key is limited to {} {}. Try again in {} s.", limit, unit,
                                (wait + kSecond - 1) / kSecond),
                    "rate_limit_exceeded", wait);
}

Status check(const Window& window, const Admission& admission) {
  const RateLimits& limits = admission.limits;
  const std::int64_t tokens = admission.tokens;
  const UnixMillis now = admission.time;
  if (limits.tokens_per_minute > 0 && tokens > limits.tokens_per_minute) {
    return fail_retry(Code::kRateLimited,
                      fmt::format("This request has about {} tokens, and its key is limited to {} "
                                  "tokens per minute. Shorten it, or have the limit raised.",
                                  tokens, limits.tokens_per_minute),
                      "rate_limit_exceeded", kMinute);
  }
  const Millis for_requests = window.wait_for(&Slot::requests, 1, limits.requests_per_minute, now);
  const Millis for_tokens = window.wait_for(&Slot::tokens, tokens, limits.tokens_per_minute, now);
  if (for_tokens > for_requests) {
    return over_limit(limits.tokens_per_minute, "tokens per minute", for_tokens);
  }
  if (for_requests > 0) {
    return over_limit(limits.requests_per_minute, "requests per minute", for_requests);
  }
  if (limits.concurrency > 0 && window.running >= limits.concurrency) {
    return over_limit(limits.concurrency, "requests at a time", kSecond);
  }
  return {};
}

class LocalRateLimiter final : public RateLimiter {
 public:
  explicit LocalRateLimiter(const Clock& clock) : clock_(&clock) {}

  Status admit(const Admission& admission) override {
    const std::lock_guard lock(mutex_);
    Window& window = windows_[admission.key_id];
    window.expire(admission.time);
    TRY_OK(check(window, admission));
    Slot& slot = window.current(admission.time);
    ++slot.requests;
    slot.tokens += admission.tokens;
    ++window.running;
    return {};
  }

  void correct_tokens(const Admission& admission, std::int64_t change) override {
    const std::lock_guard lock(mutex_);
    Window& window = windows_[admission.key_id];
    if (change > 0) {
      window.current(clock_->now()).tokens += change;
      return;
    }
    for (Slot& slot : window.slots) {
      if (slot.last_use / kSecond == admission.time / kSecond) {
        slot.tokens = std::max<std::int64_t>(slot.tokens + change, 0);
      }
    }
  }

  void finish(const Admission& admission) override {
    const std::lock_guard lock(mutex_);
    --windows_[admission.key_id].running;
  }

  Status sweep() override {
    const UnixMillis now = clock_->now();
    const std::lock_guard lock(mutex_);
    for (auto item = windows_.begin(); item != windows_.end();) {
      Window& window = item->second;
      window.expire(now);
      item = window.running == 0 && window.slots.empty() ? windows_.erase(item) : std::next(item);
    }
    return {};
  }

 private:
  const Clock* clock_;
  std::mutex mutex_;
  std::unordered_map<std::string, Window> windows_;
};

Result<Window> read_window(Transaction& transaction, const Admission& admission) {
  Window window;
  TRY_OK(transaction.for_each(
      "SELECT last_use, requests, tokens FROM rate_slots WHERE key_id = ?1 AND last_use > ?2 "
      "ORDER BY slot",
      {admission.key_id, admission.time - kMinute}, [&](const Row& row) {
        window.slots.push_back({row.integer(0), row.integer(1), row.integer(2)});
        return Status();
      }));
  if (admission.limits.concurrency > 0) {
    TRY(const auto running,
        transaction.query_one("SELECT COUNT(*) FROM running_requests WHERE key_id = ?1",
                              {admission.key_id}));
    window.running = running->integer(0);
  }
  return window;
}

Status add_to_slot(Transaction& transaction, std::string_view key_id, const Slot& use) {
  TRY_OK(transaction.execute(
      "INSERT INTO rate_slots (key_id, slot, last_use, requests, tokens) "
      "VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (key_id, slot) DO UPDATE SET "
      "last_use = CASE WHEN rate_slots.last_use > ?3 THEN rate_slots.last_use ELSE ?3 END, "
      "requests = rate_slots.requests + ?4, tokens = rate_slots.tokens + ?5",
      {key_id, use.last_use / kSecond, use.last_use, use.requests, use.tokens}));
  return {};
}

class SharedRateLimiter final : public RateLimiter {
 public:
  SharedRateLimiter(Database& database, const Clock& clock, std::string node_id)
      : database_(&database),
        clock_(&clock),
        node_id_(std::move(node_id)),
        changes_(database, Durability::kLazy, make_changes) {}

  Status admit(const Admission& admission) override {
    bool may_have_begun = false;
    Status allowed;  // A refusal must not undo the rest of its batch.
    Status admitted = write_for(admission, [&](Transaction& transaction) -> Status {
      TRY(const Window window, read_window(transaction, admission));
      allowed = check(window, admission);
      if (!allowed) {
        return {};
      }
      TRY_OK(add_to_slot(transaction, admission.key_id, {admission.time, 1, admission.tokens}));
      if (admission.limits.concurrency > 0) {
        may_have_begun = true;
        TRY_OK(transaction.execute(
            "INSERT INTO running_requests (key_id, id, node_id) VALUES (?1, ?2, ?3)",
            {admission.key_id, admission.id, node_id_}));
      }
      return {};
    });
    if (!admitted && may_have_begun) {  // Perhaps only the confirmation was lost.
      finish_later(admission);
    }
    return admitted ? allowed : admitted;
  }

  // If this cannot be written, the estimate stands for the rest of its minute.
  void correct_tokens(const Admission& admission, std::int64_t change) override {
    const Slot use{.last_use = change > 0 ? clock_->now() : admission.time, .tokens = change};
    static_cast<void>(write_for(admission, [&](Transaction& transaction) {
      return add_to_slot(transaction, admission.key_id, use);
    }));
  }

  void finish(const Admission& admission) override {
    if (admission.limits.concurrency > 0 && !remove(admission)) {
      finish_later(admission);
    }
  }

  Status catch_up() override {
    std::unique_lock lock(mutex_);
    const std::vector<Admission> due = std::exchange(unfinished_, {});
    lock.unlock();
    for (auto next = due.begin(); next != due.end(); ++next) {
      if (Status removed = remove(*next); !removed) {
        lock.lock();
        unfinished_.insert(unfinished_.end(), next, due.end());
        return removed;
      }
    }
    return {};
  }

  Status sweep() override {
    const auto body = [&](Transaction& transaction) -> Status {
      TRY_OK(transaction.execute("DELETE FROM rate_slots WHERE last_use <= ?1",
                                 {clock_->now() - kMinute}));
      TRY_OK(transaction.execute(
          "DELETE FROM running_requests WHERE node_id NOT IN (SELECT id FROM nodes)"));
      return {};
    };
    return database_->write(body, Durability::kLazy);
  }

 private:
  struct Change {
    [[nodiscard]] std::string_view account_id() const { return admission->account_id; }

    const Admission* admission;
    const Database::Body* body;
  };
  using Changes = AccountWrites<Change, std::monostate>;

  static Result<std::vector<std::monostate>> make_changes(Transaction& transaction,
                                                          Changes::Items changes) {
    for (const Change* change : changes) {
      TRY_OK((*change->body)(transaction));
    }
    return std::vector<std::monostate>(changes.size());
  }

  Status write_for(const Admission& admission, const Database::Body& body) {
    TRY_OK(changes_.write({&admission, &body}));
    return {};
  }

  Status remove(const Admission& admission) {
    return write_for(admission, [&](Transaction& transaction) -> Status {
      TRY_OK(transaction.execute("DELETE FROM running_requests WHERE key_id = ?1 AND id = ?2",
                                 {admission.key_id, admission.id}));
      return {};
    });
  }

  void finish_later(const Admission& admission) {
    const std::lock_guard lock(mutex_);
    unfinished_.push_back(admission);
  }

  Database* database_;
  const Clock* clock_;
  std::string node_id_;
  Changes changes_;
  std::mutex mutex_;
  std::vector<Admission> unfinished_;
};

}  // namespace

std::unique_ptr<RateLimiter> make_local_rate_limiter(const Clock& clock) {
  return std::make_unique<LocalRateLimiter>(clock);
}

std::unique_ptr<RateLimiter> make_shared_rate_limiter(Database& database, const Clock& clock,
                                                      std::string node_id) {
  return std::make_unique<SharedRateLimiter>(database, clock, std::move(node_id));
}

}  // namespace sandgate::credits

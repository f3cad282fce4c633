#include "common/connection_pool.h"

#include "common/clock.h"

namespace sandgate {

// A place in the pool, which goes back on every exit, also after an exception.
class ConnectionPool::Loan {
 public:
  Loan(ConnectionPool& pool, const std::string* owner) : pool_(pool), owner_(owner) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() {
    if (!is_taken_) {
      return;
    }
    end_snapshot();
    const std::lock_guard lock(pool_.mutex_);
    if (connection_) {
      pool_.idle_.push_back(std::move(connection_));
    }
    ++pool_.unlent_;
    if (owner_ == nullptr) {
      pool_.returned_.notify_one();
    } else {
      pool_.reading_owners_.erase(*owner_);
      pool_.returned_.notify_all();  // The first waiter may be one whose owner is still reading.
    }
  }

  Status read(const Database::Body& body) {
    if (!connection_) {
      TRY(connection_, pool_.opener_());
    }
    TRY_OK(connection_->begin_read());
    Status outcome = body(*connection_);
    end_snapshot();
    return outcome;
  }

  Status wait_for_place() {
    constexpr Millis kLongestWait = 30 * kSecond;
    std::unique_lock lock(pool_.mutex_);
    const auto owner_is_reading = [this] {
      return owner_ != nullptr && pool_.reading_owners_.contains(*owner_);
    };
    if (!pool_.returned_.wait_until(lock, steady_ms() + kLongestWait,
                                    [&] { return pool_.unlent_ > 0 && !owner_is_reading(); })) {
      return owner_is_reading()
                 ? fail_retry(Code::kRateLimited,
                              "This report waited 30 s behind your other reports. Ask for fewer "
                              "at a time",
                              "too_many_reports", kSecond)
                 : fail_retry(Code::kUnavailable, "Every database connection is busy",
                              "database_unavailable", kSecond);
    }
    if (owner_ != nullptr) {
      pool_.reading_owners_.insert(*owner_);
    }
    is_taken_ = true;
    --pool_.unlent_;
    if (!pool_.idle_.empty()) {
      connection_ = std::move(pool_.idle_.back());
      pool_.idle_.pop_back();
    }
    return {};
  }

 private:
  // A connection that cannot end its snapshot would fail every later read, so it is closed.
  void end_snapshot() {
    if (connection_ && connection_->in_transaction() && !connection_->execute("ROLLBACK")) {
      connection_.reset();
    }
  }

  ConnectionPool& pool_;
  const std::string* owner_;
  bool is_taken_ = false;
  std::unique_ptr<DatabaseConnection> connection_;
};

Status ConnectionPool::read(const std::string* owner, const Database::Body& body, bool is_instant) {
  Loan loan(*this, owner);
  TRY_OK(loan.wait_for_place());
  return off_loop_if(!is_instant, [&] { return loan.read(body); });
}

}  // namespace sandgate

// What the sessions of all backends share: one cell at a time, interrupting, and closing.
#pragma once

#include <atomic>
#include <mutex>

#include "executor/session.h"

namespace sandgate::executor {

class SerialSession : public Session {
 public:
  Result<CellResult> run(const Cell& cell, const RunObserver& given) final {
    const std::lock_guard lock(mutex_);
    if (is_closed_) {
      return fail(Code::kCancelled, "The session was closed.");
    }
    is_interrupted_ = false;
    RunObserver observer = given;
    observer.should_stop = [this, &given] {
      return is_interrupted_ || is_closed_ || (given.should_stop && given.should_stop());
    };
    return run_cell(cell, observer);
  }

  void interrupt() final { is_interrupted_ = true; }

  void close() final {
    is_closed_ = true;
    if (const auto idle = lock_if_idle()) {
      release();
    }
  }

 protected:
  // If the session was closed meanwhile, this has to end the sandbox.
  virtual Result<CellResult> run_cell(const Cell& cell, const RunObserver& observer) = 0;
  virtual void release() = 0;

  [[nodiscard]] bool is_closed() const { return is_closed_; }

  struct IdleLock {
    std::unique_lock<std::mutex> turn;
    std::unique_lock<std::mutex> session;

    explicit operator bool() const { return session.owns_lock(); }
  };
  // False only while a cell runs: callers wait for each other, so none takes another for a cell.
  IdleLock lock_if_idle() {
    return {std::unique_lock(turns_), std::unique_lock(mutex_, std::try_to_lock)};
  }

 private:
  std::atomic<bool> is_interrupted_ = false;
  std::atomic<bool> is_closed_ = false;
  std::mutex turns_;
  std::mutex mutex_;
};

}  // namespace sandgate::executor

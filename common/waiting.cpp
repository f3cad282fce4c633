#include "common/waiting.h"

#include "common/event_loop.h"

namespace sandgate {

void Condition::wait(std::unique_lock<std::mutex>& lock, Millis deadline) {
  Fiber* const self = Fiber::current();
  if (self == nullptr) {
    if (deadline == kNoDeadline) {
      threads_.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions): the caller loops.
    } else {
      threads_.wait_for(lock, std::chrono::milliseconds(deadline - steady_ms()));
    }
    return;
  }
  Fiber* unwoken = self;
  const auto place = fibers_.insert(fibers_.end(), &unwoken);
  do {
    lock.unlock();
    self->park(deadline);
    lock.lock();
  } while (unwoken != nullptr && steady_ms() < deadline);
  if (unwoken != nullptr) {
    fibers_.erase(place);
  }
}

void Condition::wake_first_fiber() {
  std::exchange(*fibers_.front(), nullptr)->wake();
  fibers_.pop_front();
}

void Condition::notify_one() {
  if (!fibers_.empty()) {
    wake_first_fiber();
  }
  threads_.notify_one();
}

void Condition::notify_all() {
  while (!fibers_.empty()) {
    wake_first_fiber();
  }
  threads_.notify_all();
}

void Latch::open() {
  const std::lock_guard lock(mutex_);
  is_open_ = true;
  opened_.notify_all();
}

void Latch::wait() {
  std::unique_lock lock(mutex_);
  opened_.wait_until(lock, kNoDeadline, [this] { return is_open_; });
}

bool is_on_fiber() { return Fiber::current() != nullptr; }

void yield_to_fibers() {
  if (Fiber* self = Fiber::current()) {
    self->yield();
  }
}

}  // namespace sandgate

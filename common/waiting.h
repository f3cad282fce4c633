// Ways to wait that suit a fiber as well as a thread. Deadlines are in steady_ms().
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include "common/clock.h"

namespace sandgate {

class Fiber;

// As std::condition_variable, except that the mutex must also be held to notify.
class Condition {
 public:
  // It may end early.
  void wait(std::unique_lock<std::mutex>& lock, Millis deadline = kNoDeadline);

  // False if the deadline came first.
  template <typename Predicate>
  bool wait_until(std::unique_lock<std::mutex>& lock, Millis deadline, const Predicate& holds) {
    while (!holds()) {
      if (deadline != kNoDeadline && steady_ms() >= deadline) {
        return false;
      }
      wait(lock, deadline);
    }
    return true;
  }

  // One fiber and one thread, so that neither kind starves the other.
  void notify_one();
  void notify_all();

 private:
  void wake_first_fiber();

  std::condition_variable threads_;
  std::list<Fiber**> fibers_;  // Each points to a variable of its waiter, which waking clears.
};

// Something that happens once. A waiter may drop it as soon as its wait ends.
class Latch {
 public:
  void open();
  void wait();

 private:
  std::mutex mutex_;
  Condition opened_;
  bool is_open_ = false;
};

[[nodiscard]] bool is_on_fiber();
// On a fiber, lets the others run first.
void yield_to_fibers();

// The most bytes that a fiber may parse or translate in one go. That takes a few milliseconds.
constexpr std::int64_t kMostBytesOnLoop = std::int64_t{256} * 1024;

// For a fiber. Throws std::bad_alloc if no thread can be had, and whatever `work` throws.
void run_on_worker(const std::function<void()>& work);

// For work that blocks, takes long, or waits with a mutex locked. A fiber waits while a thread of
// the pool does it, and a thread does it itself.
// It is not inlined, so that the work's values take no room on a fiber's stack.
template <typename Work>
[[gnu::noinline]] std::invoke_result_t<Work> off_loop(const Work& work) {
  if (!is_on_fiber()) {
    return work();
  }
  std::optional<std::invoke_result_t<Work>> outcome;
  run_on_worker([&] { outcome.emplace(work()); });
  return std::move(*outcome);
}

template <typename Work>
std::invoke_result_t<Work> off_loop_if(bool is_slow, const Work& work) {
  return is_slow ? off_loop(work) : work();
}

}  // namespace sandgate

// The process's event loops, one for each core, and the fibers that run on them. A fiber is code
// with a stack of its own that gives its thread to the others whenever it waits.
//
// On a fiber, never block the thread, and never wait while a mutex is locked: the next fiber to
// want it would stop the loop for good. waiting.h has the ways to wait, and off_loop() for the
// rest.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "common/clock.h"
#include "common/fd.h"

namespace sandgate {

class EventLoop;
class FiberStack;

// For its loop's thread. Times are in steady_ms().
class LoopTimer {
 public:
  LoopTimer(EventLoop& loop, std::function<void()> ring) : loop_(loop), ring_(std::move(ring)) {}
  LoopTimer(const LoopTimer&) = delete;
  LoopTimer& operator=(const LoopTimer&) = delete;
  ~LoopTimer() { set(kNoDeadline); }

  void set(Millis time);

 private:
  friend class EventLoop;
  using Schedule = std::multimap<Millis, LoopTimer*>;

  EventLoop& loop_;
  std::function<void()> ring_;
  std::optional<Schedule::iterator> entry_;
};

// The object is used again for later fibers and never freed, so a late wake() does no harm.
class Fiber {
 public:
  // Null on a plain thread, and in a loop's own tasks.
  static Fiber* current();

  explicit Fiber(EventLoop& loop);
  ~Fiber();

  [[nodiscard]] EventLoop& loop() const { return loop_; }
  // From any thread.
  void wake();

  // The rest is for the fiber itself. This waits for wake() or the deadline, and may end early.
  void park(Millis deadline = kNoDeadline);
  // Lets the loop look for events, and the other fibers run.
  void yield();
  void yield_if_long();
  // Before a long life of shallow work: its next wait gives back the stack that deep calls used.
  void trim_stack_soon() { wants_trim_ = true; }
  // Runs before each of the fiber's waits, and must not wait itself. It may be empty.
  std::function<void()> before_waiting;

 private:
  friend class EventLoop;
  void make_ready();
  void leave();

  EventLoop& loop_;
  std::unique_ptr<FiberStack> stack_;
  LoopTimer timer_;
  std::int64_t entered_at_us_ = 0;
  bool is_parked_ = false;
  bool wants_trim_ = false;
};

class EventLoop {
 public:
  using Task = std::function<void()>;

  class Watcher {
   public:
    virtual void on_events(int descriptor, std::uint32_t events) = 0;

   protected:
    ~Watcher() = default;
  };

  // The first call starts them, and they run until the process ends.
  static std::span<EventLoop* const> all();
  // Null on any other thread.
  static EventLoop* current();

  // From any thread. Tasks run in their order, and must not wait.
  void post(Task task);

  // The rest is for the loop's own thread. This is false if there is no memory for a stack.
  [[nodiscard]] bool spawn(Task body);
  // `events` are epoll's. A second call replaces them.
  bool watch(int descriptor, std::uint32_t events, Watcher& watcher);
  void unwatch(int descriptor);

 private:
  friend class Fiber;
  friend class LoopTimer;

  EventLoop();
  [[noreturn]] void run();
  void take_events();
  void ring_timers();
  void run_tasks();
  void run_fibers();

  Fd epoll_;
  Fd doorbell_;
  std::vector<Watcher*> watchers_;  // By descriptor.
  LoopTimer::Schedule timers_;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> unused_;
  std::vector<Fiber*> ready_;
  std::vector<Fiber*> running_;
  std::vector<Task> taken_;

  std::mutex mutex_;  // Guards the next two.
  std::vector<Task> inbox_;
  bool is_asleep_ = false;
};

}  // namespace sandgate

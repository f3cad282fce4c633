// The threads behind off_loop(). There is one for each piece of work under way, so slow work never
// queues before quick work. A fiber has one piece at a time, which bounds their number.
#include <pthread.h>

#include <exception>
#include <new>
#include <vector>

#include "common/event_loop.h"
#include "common/fiber_stack.h"
#include "common/request_notes.h"
#include "common/waiting.h"

namespace sandgate {
namespace {

constexpr std::chrono::seconds kWorkerIdleLife{10};

struct Errand {
  const std::function<void()>& work;
  RequestNotes* notes = RequestNotes::current();
  std::exception_ptr thrown;
  Latch done;

  void run() {
    const RequestScope scope(notes);
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
  }
};

class WorkerPool {
 public:
  // Never destroyed, since idle workers outlive main().
  static WorkerPool& instance() {
    static WorkerPool& pool = *new WorkerPool();
    return pool;
  }

  bool hand_over(Errand& errand) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return start_worker(errand);
    }
    idle_.back()->errand = &errand;
    idle_.back()->needed.notify_one();
    idle_.pop_back();
    return true;
  }

 private:
  struct Idler {
    std::condition_variable needed;
    Errand* errand = nullptr;
  };

  static bool start_worker(Errand& errand) {
    const auto body = [](void* first) -> void* {
      pthread_setname_np(pthread_self(), "worker");
      for (auto* next = static_cast<Errand*>(first); next != nullptr;) {
        next->run();
        next = instance().finish_and_wait(*next);
      }
      return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackBytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread{};
    const bool started = pthread_create(&thread, &attributes, body, &errand) == 0;
    pthread_attr_destroy(&attributes);
    return started;
  }

  // It is idle before it reports, so that the same fiber's next errand finds it.
  Errand* finish_and_wait(Errand& finished) {
    Idler self;
    std::unique_lock lock(mutex_);
    idle_.push_back(&self);
    lock.unlock();
    finished.done.open();
    lock.lock();
    if (!self.needed.wait_for(lock, kWorkerIdleLife, [&self] { return self.errand != nullptr; })) {
      std::erase(idle_, &self);
    }
    return self.errand;
  }

  std::mutex mutex_;
  std::vector<Idler*> idle_;  // The last one is used first, so that the others can end.
};

}  // namespace

void run_on_worker(const std::function<void()>& work) {
  // What the fiber does before a wait must not meet the worker.
  Fiber& fiber = *Fiber::current();
  std::function<void()> before_waiting = std::exchange(fiber.before_waiting, nullptr);
  if (before_waiting) {
    before_waiting();
  }
  Errand errand{.work = work};
  if (WorkerPool::instance().hand_over(errand)) {
    errand.done.wait();
  } else {
    errand.thrown = std::make_exception_ptr(std::bad_alloc());
  }
  fiber.before_waiting = std::move(before_waiting);
  if (errand.thrown) {
    std::rethrow_exception(errand.thrown);
  }
}

}  // namespace sandgate

#include "common/event_loop.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>
#include <utility>

#include "common/fiber_stack.h"
#include "common/request_notes.h"

namespace sandgate {
namespace {

constexpr unsigned kMaxLoops = 16;
constexpr int kEventsPerTurn = 256;
constexpr std::int64_t kLongRunUs = 1000;

thread_local EventLoop* running_loop = nullptr;
thread_local Fiber* running_fiber = nullptr;

}  // namespace

void LoopTimer::set(Millis time) {
  if (entry_) {
    loop_.timers_.erase(*entry_);
    entry_.reset();
  }
  if (time != kNoDeadline) {
    entry_ = loop_.timers_.emplace(time, this);
  }
}

Fiber* Fiber::current() { return running_fiber; }

Fiber::Fiber(EventLoop& loop) : loop_(loop), timer_(loop, [this] { make_ready(); }) {}

Fiber::~Fiber() = default;

void Fiber::make_ready() {
  if (std::exchange(is_parked_, false)) {
    loop_.ready_.push_back(this);
  }
}

void Fiber::wake() {
  if (running_loop == &loop_) {
    make_ready();
  } else {
    loop_.post([this] { make_ready(); });
  }
}

void Fiber::leave() {
  if (before_waiting) {
    before_waiting();
  }
  const RequestScope of_no_request(nullptr);
  stack_->leave();
}

void Fiber::park(Millis deadline) {
  timer_.set(deadline);
  is_parked_ = true;
  leave();
  timer_.set(kNoDeadline);
}

void Fiber::yield() {
  loop_.ready_.push_back(this);
  leave();
}

void Fiber::yield_if_long() {
  if (steady_us() - entered_at_us_ > kLongRunUs) {
    yield();
  }
}

std::span<EventLoop* const> EventLoop::all() {
  static const std::vector<EventLoop*>& loops = *[] {
    auto* started =
        new std::vector<EventLoop*>(std::clamp(std::thread::hardware_concurrency(), 1U, kMaxLoops));
    for (EventLoop*& loop : *started) {
      loop = new EventLoop();
      std::thread(&EventLoop::run, loop).detach();
    }
    return started;
  }();
  return loops;
}

EventLoop* EventLoop::current() { return running_loop; }

EventLoop::EventLoop()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)), doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  // Each write is an edge, so the count never has to be read.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = doorbell_.get()}};
  CHECK_INVARIANT(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, doorbell_.get(), &event) == 0);
}

void EventLoop::post(Task task) {
  std::unique_lock lock(mutex_);
  inbox_.push_back(std::move(task));
  if (std::exchange(is_asleep_, false)) {
    lock.unlock();
    eventfd_write(doorbell_.get(), 1);
  }
}

bool EventLoop::spawn(Task body) {
  std::unique_ptr<FiberStack> stack = FiberStack::make(std::move(body));
  if (!stack) {
    return false;
  }
  if (unused_.empty()) {
    unused_.push_back(&fibers_.emplace_back(*this));
  }
  unused_.back()->stack_ = std::move(stack);
  ready_.push_back(unused_.back());
  unused_.pop_back();
  return true;
}

bool EventLoop::watch(int descriptor, std::uint32_t events, Watcher& watcher) {
  watchers_.resize(std::max<std::size_t>(watchers_.size(), descriptor + 1));
  const bool is_known = std::exchange(watchers_[descriptor], &watcher) != nullptr;
  epoll_event event{.events = events, .data = {.fd = descriptor}};
  // epoll forgets a descriptor when it is closed, so a number that is opened again is added anew.
  return (is_known && epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, descriptor, &event) == 0) ||
         epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
}

void EventLoop::unwatch(int descriptor) {
  if (descriptor < std::ssize(watchers_) &&
      std::exchange(watchers_[descriptor], nullptr) != nullptr) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
  }
}

void EventLoop::run() {
  // Signals are for the main thread, which may not have blocked them yet.
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    sigdelset(&signals, fault);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  pthread_setname_np(pthread_self(), "loop");
  running_loop = this;
  while (true) {
    take_events();
    run_tasks();
    ring_timers();
    run_fibers();
  }
}

void EventLoop::take_events() {
  Millis patience = ready_.empty() ? kHour : 0;
  if (!timers_.empty()) {
    patience = std::clamp<Millis>(timers_.begin()->first - steady_ms(), 0, patience);
  }
  {
    const std::lock_guard lock(mutex_);
    is_asleep_ = patience > 0 && inbox_.empty();
    patience = is_asleep_ ? patience : 0;
  }
  std::array<epoll_event, kEventsPerTurn> events;
  const int count =
      epoll_wait(epoll_.get(), events.data(), kEventsPerTurn, static_cast<int>(patience));
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const int descriptor = event.data.fd;
    if (descriptor < std::ssize(watchers_) && watchers_[descriptor] != nullptr) {
      watchers_[descriptor]->on_events(descriptor, event.events);
    }
  }
}

void EventLoop::run_tasks() {
  {
    const std::lock_guard lock(mutex_);
    is_asleep_ = false;
    taken_.swap(inbox_);
  }
  for (const Task& task : taken_) {
    task();
  }
  taken_.clear();
}

// Counted, since a timer may set itself again for the same moment.
void EventLoop::ring_timers() {
  const Millis now = steady_ms();
  for (std::size_t left = timers_.size();
       left > 0 && !timers_.empty() && timers_.begin()->first <= now; --left) {
    LoopTimer& timer = *timers_.begin()->second;
    timer.set(kNoDeadline);
    timer.ring_();
  }
}

void EventLoop::run_fibers() {
  running_.swap(ready_);
  for (Fiber* fiber : running_) {
    fiber->entered_at_us_ = steady_us();
    const RequestScope of_no_request(nullptr);
    running_fiber = fiber;
    fiber->stack_->enter();
    running_fiber = nullptr;
    if (fiber->stack_->has_ended()) {
      fiber->stack_.reset();
      unused_.push_back(fiber);
    } else if (std::exchange(fiber->wants_trim_, false)) {
      fiber->stack_->trim();
    }
  }
  running_.clear();
}

}  // namespace sandgate

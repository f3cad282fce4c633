#include "common/event_loop.h"

#include <atomic>
#include <catch2/catch.hpp>
#include <latch>
#include <stdexcept>
#include <thread>

#include "common/request_notes.h"
#include "common/waiting.h"

namespace sandgate {
namespace {

// All on one loop, so that one which blocked it would hang the others.
void run_fibers(const std::vector<std::function<void()>>& bodies) {
  EventLoop& loop = *EventLoop::all().front();
  std::vector<Latch> ended(bodies.size());
  loop.post([&] {
    for (std::size_t index = 0; index < bodies.size(); ++index) {
      CHECK_INVARIANT(loop.spawn([&, index] {
        bodies[index]();
        ended[index].open();
      }));
    }
  });
  std::ranges::for_each(ended, &Latch::wait);
}

TEST_CASE("a loop goes on while a fiber's work blocks, and the work's outcome comes back") {
  std::latch other_has_run(1);
  int outcome = 0;
  bool was_thrown = false;
  const auto blocked = [&] {
    outcome = off_loop([&] {
      other_has_run.wait();
      return is_on_fiber() ? 0 : 7;
    });
    try {
      off_loop([]() -> int { throw std::out_of_range("made up"); });
    } catch (const std::out_of_range&) {
      was_thrown = true;
    }
  };
  run_fibers({blocked, [&] { other_has_run.count_down(); }});
  CHECK(outcome == 7);
  CHECK(was_thrown);
}

TEST_CASE("each fiber keeps its own request id, also off its loop") {
  std::vector<std::string> seen(2);
  const auto request = [&seen](std::size_t index) {
    RequestNotes notes{.id = "req_" + std::to_string(index)};
    const RequestScope scope(&notes);
    sleep_ms(1);
    yield_to_fibers();
    seen[index] = off_loop([] { return RequestNotes::current()->id; });
  };
  run_fibers({[&] { request(0); }, [&] { request(1); }});
  CHECK(seen == std::vector<std::string>{"req_0", "req_1"});
}

TEST_CASE("no wake-up is lost between fibers and a thread, also when waits time out") {
  constexpr int kRounds = 2000;
  std::mutex mutex;
  Condition changed;
  int turn = 0;
  const auto play = [&](int seat, Millis patience) {
    std::unique_lock lock(mutex);
    for (int round = 0; round < kRounds; ++round) {
      while (turn % 3 != seat) {
        changed.wait(lock, patience == kNoDeadline ? patience : steady_ms() + patience);
      }
      ++turn;
      changed.notify_all();
    }
  };
  std::thread third(play, 2, kNoDeadline);
  run_fibers({[&] { play(0, kNoDeadline); }, [&] { play(1, 0); }});
  third.join();
  CHECK(turn == 3 * kRounds);
}

TEST_CASE("a trimmed stack keeps what is in use") {
  std::array<char, 20'000> copy{};
  run_fibers({[&copy] {
    std::array<volatile char, 20'000> live{};
    std::ranges::fill(live, 'x');
    Fiber::current()->trim_stack_soon();
    sleep_ms(1);
    std::ranges::copy(live, copy.begin());
  }});
  CHECK(std::ranges::count(copy, 'x') == 20'000);
}

}  // namespace
}  // namespace sandgate

#include "executor/serial_session.h"

#include <chrono>
#include <functional>
#include <future>
#include <utility>

#include "tests/support/catch.h"

namespace sandgate::executor {
namespace {

// Calls `meanwhile` once, in the middle of the next cell or measurement.
class Probe final : public SerialSession {
 public:
  std::function<void()> meanwhile;

  Footprint footprint() override {
    const auto lock = lock_if_idle();
    if (!lock) {
      return {};
    }
    interleave();
    return {.limited_bytes = 1};
  }
  void rest() override {}

 private:
  Result<CellResult> run_cell(const Cell& /*cell*/, const RunObserver& /*observer*/) override {
    interleave();
    return CellResult{};
  }
  void release() override {}

  void interleave() {
    if (const auto call = std::exchange(meanwhile, nullptr)) {
      call();
    }
  }
};

std::future<std::int64_t> measure_elsewhere(Probe& session) {
  return std::async(std::launch::async, [&] { return session.footprint().limited_bytes; });
}

// Taken for empty, a session would be given less memory than it holds.
TEST_CASE("a session that is being measured does not look empty to another caller") {
  Probe session;
  std::future<std::int64_t> other;
  session.meanwhile = [&] {
    other = measure_elsewhere(session);
    other.wait_for(std::chrono::milliseconds(100));
  };
  CHECK(session.footprint().limited_bytes == 1);
  CHECK(other.get() == 1);
}

TEST_CASE("measuring a session does not wait for its cell") {
  Probe session;
  std::int64_t measured = -1;
  session.meanwhile = [&] { measured = measure_elsewhere(session).get(); };
  CHECK(session.run({}, {}));
  CHECK(measured == 0);
}

}  // namespace
}  // namespace sandgate::executor

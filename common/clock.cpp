#include "common/clock.h"

#include <cctz/time_zone.h>

#include <cerrno>
#include <ctime>

#include "common/event_loop.h"

namespace sandgate {
namespace {

std::int64_t read_us(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

class SystemClock : public Clock {
 public:
  [[nodiscard]] UnixMillis now() const override { return read_us(CLOCK_REALTIME) / 1000; }
};

}  // namespace

const Clock& system_clock() {
  static const SystemClock clock;
  return clock;
}

Millis steady_ms() { return steady_us() / 1000; }
std::int64_t steady_us() { return read_us(CLOCK_MONOTONIC); }

void sleep_ms(Millis duration) {
  if (Fiber* self = Fiber::current()) {
    for (const Millis end = steady_ms() + duration; steady_ms() <= end;) {
      self->park(end + 1);
    }
    return;
  }
  timespec left{.tv_sec = duration / kSecond, .tv_nsec = duration % kSecond * 1'000'000};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
}

std::string format_time(UnixMillis time) {
  const cctz::time_point<cctz::seconds> point{cctz::seconds(time / kSecond)};
  return cctz::format("%E4Y-%m-%dT%H:%M:%SZ", point, cctz::utc_time_zone());
}

std::optional<UnixMillis> parse_time(std::string_view text) {
  const std::optional<UnixMillis> time = parse_precise_time(text);
  return time ? std::optional(*time - (*time % kSecond + kSecond) % kSecond) : std::nullopt;
}

std::optional<UnixMillis> parse_precise_time(std::string_view text) {
  const char* format = text.contains('T') ? "%E4Y-%m-%dT%H:%M:%E*S%Ez" : "%E4Y-%m-%d";
  cctz::time_point<std::chrono::milliseconds> point;
  // The library would stop reading at a NUL, and take what came before it for the whole.
  if (text.contains('\0') ||
      !cctz::parse(format, std::string(text), cctz::utc_time_zone(), &point)) {
    return std::nullopt;
  }
  return point.time_since_epoch().count();
}

}  // namespace sandgate

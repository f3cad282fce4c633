// Time as plain milliseconds, which keeps <chrono> out of most files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sandgate {

using Millis = std::int64_t;      // A duration.
using UnixMillis = std::int64_t;  // Since 1970, UTC.

constexpr Millis kSecond = 1000;
constexpr Millis kMinute = 60 * kSecond;
constexpr Millis kHour = 60 * kMinute;
constexpr Millis kDay = 24 * kHour;
constexpr std::int64_t kMicrosPerMilli = 1000;

// The calendar clock, behind an interface so that tests can move it.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual UnixMillis now() const = 0;
};

const Clock& system_clock();

// For deadlines and durations: never goes back, and has no fixed origin.
Millis steady_ms();
std::int64_t steady_us();
// A deadline that never comes.
constexpr Millis kNoDeadline = INT64_MAX;
// On a fiber, the others run meanwhile.
void sleep_ms(Millis duration);

// "2026-01-31T09:30:00Z"
std::string format_time(UnixMillis time);
// Takes RFC 3339, or a bare date for the start of that day in UTC.
std::optional<UnixMillis> parse_time(std::string_view text);
std::optional<UnixMillis> parse_precise_time(std::string_view text);  // With its milliseconds.

}  // namespace sandgate

// The most that a key or a person may spend in a period.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/pricing.h"
#include "common/result.h"

namespace sandgate {
class Transaction;
}

namespace sandgate::credits {

// Calendar periods in UTC. These names are stored.
namespace cap_period {
constexpr std::string_view kDaily = "day";
constexpr std::string_view kMonthly = "month";
constexpr std::string_view kLifetime = "lifetime";
}  // namespace cap_period

struct Allowance {
  std::optional<NanoCredits> cap;
  std::string period{cap_period::kLifetime};
};

Status check_cap_period(std::string_view period, std::string_view field);
// "daily", "monthly" or "lifetime".
std::string_view adjective_of(std::string_view period);
// In days since 1970.
std::int64_t first_day_of(std::string_view period, UnixMillis now);
// Nothing for a lifetime.
std::optional<UnixMillis> end_of_period(std::string_view period, UnixMillis now);

// With all their keys, and in the chat.
Result<NanoCredits> spent_by_user(Transaction& transaction, std::string_view user_id,
                                  std::string_view period, UnixMillis now);

}  // namespace sandgate::credits

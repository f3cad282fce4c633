#include "credits/allowance.h"

#include <ctime>

#include "common/database.h"

namespace sandgate::credits {

Status check_cap_period(std::string_view period, std::string_view field) {
  if (period != cap_period::kDaily && period != cap_period::kMonthly &&
      period != cap_period::kLifetime) {
    return invalid_field(field, R"(must be "day", "month" or "lifetime")");
  }
  return {};
}

std::string_view adjective_of(std::string_view period) {
  if (period == cap_period::kLifetime) {
    return period;
  }
  return period == cap_period::kDaily ? "daily" : "monthly";
}

std::int64_t first_day_of(std::string_view period, UnixMillis now) {
  if (period == cap_period::kLifetime) {
    return 0;
  }
  const std::int64_t today = now / kDay;
  if (period == cap_period::kDaily) {
    return today;
  }
  const std::time_t seconds = now / kSecond;
  std::tm date{};
  gmtime_r(&seconds, &date);
  return today - (date.tm_mday - 1);
}

std::optional<UnixMillis> end_of_period(std::string_view period, UnixMillis now) {
  constexpr std::int64_t kLongestMonth = 31;
  if (period == cap_period::kLifetime) {
    return std::nullopt;
  }
  const std::int64_t length = period == cap_period::kDaily ? 1 : kLongestMonth;
  return first_day_of(period, (first_day_of(period, now) + length) * kDay) * kDay;
}

Result<NanoCredits> spent_by_user(Transaction& transaction, std::string_view user_id,
                                  std::string_view period, UnixMillis now) {
  TRY(const auto row,
      transaction.query_one(
          "SELECT CAST(SUM(cost) AS BIGINT) FROM daily_usage WHERE user_id = ?1 AND day >= ?2",
          {user_id, first_day_of(period, now)}));
  return row->integer(0);
}

}  // namespace sandgate::credits

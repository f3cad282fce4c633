#include "credits/audit_log.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "common/unicode.h"
#include "credits/accounts.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

// No index serves the filters, so one page looks only so far.
constexpr std::int64_t kMaxExaminedEvents = 100'000;

constexpr Sql kSearch =
    "SELECT e.number, e.created_at, e.actor, e.action, e.target, e.details, actor.name, "
    "COALESCE(NULLIF(actor_key.name, ''), actor_key.hint), "
    "COALESCE(NULLIF(k.name, ''), k.hint, u.name, a.name, v.hint), "
    "CASE WHEN k.id IS NULL THEN '' ELSE u.name END, a.name "
    "FROM audit_log e "
    "LEFT JOIN api_keys actor_key ON actor_key.id = e.actor "
    "LEFT JOIN users actor ON actor.id = COALESCE(actor_key.user_id, e.actor) "
    "LEFT JOIN api_keys k ON k.id = e.target "
    "LEFT JOIN users u ON u.id = COALESCE(k.user_id, e.target) "
    "LEFT JOIN accounts a ON a.id = COALESCE(u.account_id, e.target) "
    "LEFT JOIN vouchers v ON v.id = e.target "
    "WHERE e.number < ?1 AND e.number >= ?2 AND e.created_at >= ?4 AND e.created_at < ?5 "
    "AND (?6 = '' OR instr(e.action || '.', ?6 || '.') = 1) "
    "AND (?7 = '' OR ?7 IN (e.actor, e.target, actor.id, u.id, a.id, k.name, actor_key.name) "
    "  OR instr(actor.folded_name, ?8) > 0 OR instr(u.folded_name, ?8) > 0 "
    "  OR instr(a.folded_name, ?8) > 0 OR instr(lower(k.name), ?8) > 0 "
    "  OR instr(lower(actor_key.name), ?8) > 0 OR instr(lower(v.hint), ?8) > 0 "
    "  OR (a.id IS NULL AND v.id IS NULL AND instr(lower(e.target), ?8) > 0)) "
    "ORDER BY e.number DESC LIMIT ?3";

NamedEvent event_from_row(const Row& row) {
  return {.number = row.integer(0),
          .time = row.integer(1),
          .actor = row.text(2),
          .action = row.text(3),
          .target = row.text(4),
          .details = Json::parse(row.text(5)).value_or(Json()),
          .actor_name = row.text(6),
          .actor_key_name = row.text(7),
          .target_name = row.text(8),
          .user_name = row.text(9),
          .account_name = row.text(10)};
}

}  // namespace

Result<Page<NamedEvent>> read_audit_log(Database& database, const AuditFilter& filter,
                                        const PageRequest& page) {
  TRY(const std::int64_t before, number_before(page));
  TRY(const std::string action, checked_text(filter.action, "action", kMaxNameBytes));
  TRY(const std::string name, checked_text(filter.name, "name", kMaxNameBytes));
  const std::string folded = fold_name(name);
  return database.report(kAdminReports, [&](Transaction& transaction) -> Result<Page<NamedEvent>> {
    TRY(const auto last, transaction.query_one("SELECT COALESCE(MAX(number), 0) FROM audit_log"));
    const std::int64_t lowest =
        std::clamp<std::int64_t>(before, 0, last->integer(0) + 1) - kMaxExaminedEvents;
    TRY(const auto rows, transaction.query(kSearch, {before, lowest, page.limit + 1, filter.from,
                                                     filter.until, action, name, folded}));
    Page<NamedEvent> found = page_of(rows, page, event_from_row, [](const NamedEvent& event) {
      return std::to_string(event.number);
    });
    if (found.next.empty() && lowest > 1) {
      found.next = std::to_string(lowest);
    }
    return found;
  });
}

}  // namespace sandgate::credits

#include "credits/reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/crypto.h"
#include "common/id_time.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

// No index serves the filters, since each would slow every charge. So one page looks only so far.
constexpr std::int64_t kMaxExaminedEntries = 100'000;
// How far the entries' times may be out of order: nodes have their own clocks.
constexpr Millis kClockSlack = 60 * kMinute;

// About how many stored sums one query of a summary by day reads.
constexpr std::int64_t kSumsInStretch = 2000;

// Whether the entries below the number `before` are late enough for any to match.
Result<bool> may_match_before(Transaction& transaction, const EntryFilter& filter,
                              const std::string& account_id, std::int64_t before) {
  TRY(const auto newest,
      transaction.query_one("SELECT created_at FROM journal WHERE account_id = ?1 AND number < ?2 "
                            "ORDER BY number DESC LIMIT 1",
                            {account_id, before}));
  const UnixMillis earliest =
      std::max(filter.usage.from, time_of_id(filter.request_id).value_or(0));
  return newest && newest->integer(0) + kClockSlack >= earliest;
}

UsageGroup group_from_row(const Row& row) {
  return {.day = row.integer(0),
          .account_id = row.text(1),
          .user_id = row.text(2),
          .key_id = row.text(3),
          .model = row.text(4),
          .tag_values = {row.text(5), row.text(6), row.text(7)},
          .sums = UsageSums::from_row(row, 8),
          .account_name = row.text(14),
          .user_name = row.text(15),
          .key_name = row.text(16)};
}

std::string cursor_of(const UsageGroup& group) {
  return to_hex(Json::array({group.day, group.account_id, group.user_id, group.key_id, group.model,
                             group.tag_values[0], group.tag_values[1], group.tag_values[2]})
                    .dump());
}

Result<UsageGroup> group_before(const PageRequest& page) {
  if (page.after.empty()) {
    return UsageGroup{.day = -1};
  }
  const Json cursor = Json::parse(from_hex(page.after).value_or("")).value_or(Json());
  if (!cursor.at(0).is_int()) {
    return invalid_field("after", "must be the `next` of the page before");
  }
  return UsageGroup{
      .day = cursor.at(0).as_int(),
      .account_id = cursor.at(1).as_string(),
      .user_id = cursor.at(2).as_string(),
      .key_id = cursor.at(3).as_string(),
      .model = cursor.at(4).as_string(),
      .tag_values = {cursor.at(5).as_string(), cursor.at(6).as_string(), cursor.at(7).as_string()}};
}

// As they stand in a stored set of tags. The unused ones are empty.
TagTexts wanted_tags(const UsageFilter& filter) {
  TagTexts texts;
  std::size_t index = 0;
  for (const auto& [name, value] : filter.tags.all()) {
    texts.at(index++).append(",").append(name).append("=").append(value).append(",");
  }
  return texts;
}

#define HAS_TAG(TAGS, WANTED) " AND (" WANTED " = '' OR instr(" TAGS ", " WANTED ") > 0)"
#define AFTER_TAG(TAGS, START) "substr(" TAGS ", instr(" TAGS ", " START ") + length(" START "))"
// START is ",name=", or empty for no tag.
#define TAG_VALUE(TAGS, START)                         \
  "CASE WHEN " START " = '' OR instr(" TAGS ", " START \
  ") = 0 THEN '' "                                     \
  "ELSE substr(" AFTER_TAG(TAGS, START) ", 1, instr(" AFTER_TAG(TAGS, START) ", ',') - 1) END"

// A column that is not grouped by becomes a constant, so that one statement serves every grouping.
// clang-format off
#define SUMMARY(TABLE, TAGS, ACCOUNT_CONDITION)                                            \
  "SELECT g.*, a.name, u.name, k.name FROM ("                                              \
  "  SELECT day, account_id, user_id, key_id, model, tag1, tag2, tag3,"                    \
  "    CAST(SUM(charges) AS BIGINT), CAST(SUM(input_tokens) AS BIGINT),"                   \
  "    CAST(SUM(output_tokens) AS BIGINT), CAST(SUM(cost) AS BIGINT),"                     \
  "    CAST(SUM(baseline_cost) AS BIGINT), CAST(SUM(refunded) AS BIGINT)"                  \
  "  FROM ("                                                                               \
  "    SELECT CASE WHEN ?1 = 1 THEN d.day ELSE 0 END AS day,"                              \
  "      CASE WHEN ?2 = 1 THEN d.account_id ELSE '' END AS account_id,"                    \
  "      CASE WHEN ?3 = 1 THEN d.user_id ELSE '' END AS user_id,"                          \
  "      CASE WHEN ?4 = 1 THEN d.key_id ELSE '' END AS key_id,"                            \
  "      CASE WHEN ?5 = 1 THEN d.model ELSE '' END AS model,"                              \
         TAG_VALUE(TAGS, "?18") " AS tag1,"                                                \
         TAG_VALUE(TAGS, "?19") " AS tag2,"                                                \
         TAG_VALUE(TAGS, "?20") " AS tag3,"                                                \
  "      charges, input_tokens, output_tokens, cost, baseline_cost, refunded"              \
  "    FROM " TABLE " d WHERE " ACCOUNT_CONDITION                                          \
  "      AND d.day BETWEEN ?8 AND ?9 AND (?7 = '' OR d.user_id = ?7)"                      \
  "      AND (?10 = '' OR d.key_id = ?10) AND (?11 = '' OR d.model = ?11)"                 \
         HAS_TAG(TAGS, "?21") HAS_TAG(TAGS, "?22") HAS_TAG(TAGS, "?23")                    \
  "  ) matching"                                                                           \
  "  WHERE ?12 < 0 OR (day, account_id, user_id, key_id, model, tag1, tag2, tag3) >"       \
  "    (?12, ?13, ?14, ?15, ?16, ?24, ?25, ?26)"                                           \
  "  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8 ORDER BY 1, 2, 3, 4, 5, 6, 7, 8 LIMIT ?17"            \
  ") g LEFT JOIN accounts a ON a.id = g.account_id LEFT JOIN users u ON u.id = g.user_id " \
  "LEFT JOIN api_keys k ON k.id = g.key_id ORDER BY 1, 2, 3, 4, 5, 6, 7, 8"
// clang-format on

#define STATEMENTS(TABLE, TAGS, OF_SUMMARY, OF_STRETCH)           \
  SummaryStatements{SUMMARY(TABLE, TAGS, OF_SUMMARY),             \
                    "SELECT day FROM " TABLE " WHERE " OF_STRETCH \
                    " AND day >= ?2 ORDER BY day LIMIT 1 OFFSET ?3"}

struct SummaryStatements {
  Sql groups;
  Sql end_of_stretch;
};

// One account and all accounts each have their own statements, so that each can use its index.
const SummaryStatements& statements_for(bool is_of_one_account, bool reads_tags) {
  static constexpr std::array kAll = {
      STATEMENTS("daily_usage", "''", "?6 = ''", "?1 = ''"),
      STATEMENTS("daily_usage", "''", "d.account_id = ?6", "account_id = ?1"),
      STATEMENTS("daily_tag_usage", "d.tags", "?6 = ''", "?1 = ''"),
      STATEMENTS("daily_tag_usage", "d.tags", "d.account_id = ?6", "account_id = ?1")};
  return kAll.at((reads_tags ? 2 : 0) + (is_of_one_account ? 1 : 0));
}

// Reads the groups that follow `after`. By day, it reads a stretch of whole days at a time, so that
// neither a page nor an export costs more for all the days that come before or after it.
class SummaryReader {
 public:
  SummaryReader(const UsageFilter& filter, const Grouping& grouping, UsageGroup after)
      : filter_(filter),
        grouping_(grouping),
        after_(std::move(after)),
        first_day_(std::max(filter.from / kDay, grouping.by_day ? after_.day : filter.from / kDay)),
        last_day_((filter.until - 1) / kDay) {}

  [[nodiscard]] bool is_done() const { return first_day_ > last_day_; }

  Status read_stretch(Transaction& transaction, std::int64_t limit,
                      const std::function<void(UsageGroup)>& visit) {
    if (account_id_.empty() && !filter_.account.empty()) {
      TRY(const Account account,
          find_account(transaction, filter_.account, /*may_be_deleted=*/true));
      account_id_ = account.id;
    }
    const TagTexts wanted = wanted_tags(filter_);
    TagTexts starts = grouping_.by_tags;
    for (std::string& start : starts) {
      start = start.empty() ? "" : fmt::format(",{}=", start);
    }
    const SummaryStatements& statements =
        statements_for(!account_id_.empty(), !wanted[0].empty() || !starts[0].empty());
    std::int64_t end = last_day_;
    if (grouping_.by_day) {
      TRY(const auto row, transaction.query_one(statements.end_of_stretch,
                                                {account_id_, first_day_, kSumsInStretch}));
      end = row ? std::min(row->integer(0), end) : end;
    }
    const std::int64_t start = std::exchange(first_day_, end + 1);
    return transaction.for_each(statements.groups,
                                {grouping_.by_day,
                                 grouping_.by_account,
                                 grouping_.by_user,
                                 grouping_.by_key,
                                 grouping_.by_model,
                                 account_id_,
                                 filter_.user_id,
                                 start,
                                 end,
                                 filter_.key_id,
                                 filter_.model,
                                 after_.day,
                                 after_.account_id,
                                 after_.user_id,
                                 after_.key_id,
                                 after_.model,
                                 limit,
                                 starts[0],
                                 starts[1],
                                 starts[2],
                                 wanted[0],
                                 wanted[1],
                                 wanted[2],
                                 after_.tag_values[0],
                                 after_.tag_values[1],
                                 after_.tag_values[2]},
                                [&](const Row& row) {
                                  visit(group_from_row(row));
                                  return Status();
                                });
  }

 private:
  const UsageFilter& filter_;
  const Grouping& grouping_;
  UsageGroup after_;
  std::string account_id_;  // Empty for all accounts.
  std::int64_t first_day_;  // Of the next stretch.
  std::int64_t last_day_;
};

Shortfall shortfall_from_row(const Row& row) {
  return {.entry = entry_from_row(row), .account_name = row.cells.back().bytes};
}

}  // namespace

Result<Page<Entry>> Reports::entries(const EntryFilter& filter, const PageRequest& page) {
  TRY(const std::int64_t before, number_before(page));
  const UsageFilter& usage = filter.usage;
  const TagTexts tags = wanted_tags(usage);
  return database_->report(asker_, [&](Transaction& transaction) -> Result<Page<Entry>> {
    TRY(const Account account, find_account(transaction, usage.account, /*may_be_deleted=*/true));
    TRY(const auto count,
        transaction.query_one("SELECT entries FROM accounts WHERE id = ?1", {account.id}));
    const std::int64_t lowest =
        std::clamp<std::int64_t>(before, 0, count->integer(0) + 1) - kMaxExaminedEntries;
    TRY(const auto rows,
        transaction.query(
            "SELECT" SANDGATE_ENTRY_COLUMNS
            "FROM journal WHERE account_id = ?1 AND number < ?2 AND number >= ?10 "
            "AND created_at >= ?3 AND created_at < ?4 AND (?5 = '' OR key_id = ?5) "
            "AND (?6 = '' OR model = ?6) AND (?7 = '' OR request_id = ?7) "
            "AND (?8 = 0 OR (from_book = 'account' AND to_book = 'revenue')) "
            "AND (?11 = '' OR user_id = ?11 OR (user_id = '' AND kind <> 'shortfall')) " HAS_TAG(
                "tags", "?12") HAS_TAG("tags", "?13")
                HAS_TAG("tags", "?14") " ORDER BY number DESC LIMIT ?9",
            {account.id, before, usage.from, usage.until, usage.key_id, usage.model,
             filter.request_id, filter.charges_only, page.limit + 1, lowest, usage.user_id, tags[0],
             tags[1], tags[2]}));
    Page<Entry> found = page_of(rows, page, entry_from_row,
                                [](const Entry& entry) { return std::to_string(entry.number); });
    if (found.next.empty() && lowest > 1) {
      TRY(const bool goes_on, may_match_before(transaction, filter, account.id, lowest));
      found.next = goes_on ? std::to_string(lowest) : "";
    }
    return found;
  });
}

Result<Page<UsageGroup>> Reports::summary(const UsageFilter& filter, const Grouping& grouping,
                                          const PageRequest& page) {
  TRY(UsageGroup last, group_before(page));
  SummaryReader reader(filter, grouping, std::move(last));
  Page<UsageGroup> found;
  const auto keep = [&](UsageGroup group) { found.items.push_back(std::move(group)); };
  // One group more than the page holds shows that another page follows.
  const auto missing = [&] { return page.limit + 1 - std::ssize(found.items); };
  TRY_OK(database_->report(asker_, [&](Transaction& transaction) -> Status {
    while (missing() > 0 && !reader.is_done()) {
      TRY_OK(reader.read_stretch(transaction, missing(), keep));
    }
    return {};
  }));
  if (missing() == 0) {
    found.items.pop_back();
    found.next = cursor_of(found.items.back());
  }
  return found;
}

Status Reports::for_each_group(const UsageFilter& filter, const Grouping& grouping,
                               const std::function<void(UsageGroup)>& visit,
                               const std::function<Status()>& pause) {
  for (SummaryReader reader(filter, grouping, {.day = -1}); !reader.is_done();) {
    TRY_OK(database_->report(asker_, [&](Transaction& transaction) {
      return reader.read_stretch(transaction, std::numeric_limits<std::int64_t>::max(), visit);
    }));
    TRY_OK(pause());
  }
  return {};
}

Result<Page<Shortfall>> Reports::shortfalls(const PageRequest& page) {
  const std::string_view before = page.after.empty() ? kAfterAllIds : std::string_view(page.after);
  TRY(const auto rows, database_->report(asker_, [&](Transaction& transaction) {
    return transaction.query("SELECT" SANDGATE_ENTRY_COLUMNS
                             ", (SELECT name FROM accounts WHERE accounts.id = journal.account_id) "
                             "FROM journal WHERE kind = 'shortfall' AND id < ?1 "
                             "ORDER BY id DESC LIMIT ?2",
                             {before, page.limit + 1});
  }));
  return page_of(rows, page, shortfall_from_row,
                 [](const Shortfall& each) { return each.entry.id; });
}

}  // namespace sandgate::credits

// Journal entries and usage sums: any account's for an admin, their own account's for a manager,
// and their own for any other user.
#include "credits/reports.h"
#include "gateway/admin/accounts/csv_export.h"
#include "gateway/admin/accounts/entry_json.h"
#include "gateway/admin/accounts/scope.h"

namespace sandgate::accounts {
namespace {

using credits::Grouping;
using credits::Reports;
using credits::UsageFilter;

constexpr std::string_view kTagPrefix = "tag:";

Result<UsageFilter> read_filter(const Call& call, const Scope& scope) {
  UsageFilter filter{.account = scope.account, .user_id = scope.user_id};
  TRY(filter.key_id, call.fields().text("key_id"));
  TRY(filter.model, call.fields().text("model"));
  TRY(const TimeSpan span, call.time_span());
  filter.from = span.from;
  filter.until = span.until.value_or(filter.until);
  TRY(filter.tags, call.tags());
  if (filter.tags.all().size() > credits::kMostTagsInReport) {
    return invalid_field("tags", "must name at most 3 tags");
  }
  return filter;
}

// Sums are kept by day. Rounding a time to its day would count usage that was not asked for.
Result<UsageFilter> read_whole_days(const Call& call, const Scope& scope) {
  constexpr std::string_view kProblem =
      "must be a date such as 2030-01-31, since usage is summed by UTC day";
  TRY(UsageFilter filter, read_filter(call, scope));
  if (filter.from % kDay != 0) {
    return invalid_field("from", kProblem);
  }
  if (call.arguments.has("to") && filter.until % kDay != 0) {
    return invalid_field("to", kProblem);
  }
  return filter;
}

Result<Grouping> read_grouping(const Call& call, const Grouping& fallback) {
  TRY(const auto names, call.fields().texts("group_by"));
  Grouping grouping;
  std::size_t tag_count = 0;
  for (const std::string& name : names) {
    if (name == "day") {
      grouping.by_day = true;
    } else if (name == "account") {
      grouping.by_account = true;
    } else if (name == "user") {
      grouping.by_user = true;
    } else if (name == "key") {
      grouping.by_key = true;
    } else if (name == "model") {
      grouping.by_model = true;
    } else if (name.starts_with(kTagPrefix) && tag_count < grouping.by_tags.size()) {
      TRY(grouping.by_tags.at(tag_count++),
          Tags::checked_name(name.substr(kTagPrefix.size()), "group_by"));
    } else if (name != "none") {
      return invalid_field(
          "group_by", "takes day, account, user, key, model and up to three of tag:NAME, or none");
    }
  }
  return names.empty() ? fallback : grouping;
}

Json group_json(const credits::UsageGroup& group, const Grouping& grouping) {
  Json json = Json::object();
  if (grouping.by_day) {
    json.set("day", format_time(group.day * kDay).substr(0, kDateLength));
  }
  if (grouping.by_account) {
    json.set("account_id", group.account_id);
    json.set("account_name", group.account_name);
  }
  if (grouping.by_user) {
    json.set("user_id", group.user_id);
    json.set("user_name", group.user_name);
  }
  if (grouping.by_key) {
    json.set("key_id", optional_text_json(group.key_id));
    json.set("key_name", optional_text_json(group.key_name));
  }
  if (grouping.by_model) {
    json.set("model", group.model);
  }
  for (std::size_t index = 0; index < grouping.by_tags.size(); ++index) {
    if (const std::string& name = grouping.by_tags.at(index); !name.empty()) {
      json.set(std::string(kTagPrefix) + name, optional_text_json(group.tag_values.at(index)));
    }
  }
  json.set("charges", group.sums.charges);
  json.set("input_tokens", group.sums.input_tokens);
  json.set("output_tokens", group.sums.output_tokens);
  json.set("cost", format_credits(group.sums.cost));
  json.set("refunded", format_credits(group.sums.refunded));
  json.set("estimated_baseline_cost", format_credits(group.sums.baseline_cost));
  return json;
}

Result<Json> list_entries(const Call& call, ScopeOf scope_of, bool charges_only) {
  TRY(const Scope scope, scope_of(call));
  credits::EntryFilter filter{.charges_only = charges_only};
  TRY(filter.usage, read_filter(call, scope));
  TRY(filter.request_id, call.fields().text("request_id"));
  TRY(const auto page, call.page());
  TRY(const auto found, Reports(call.database, scope.asker).entries(filter, page));
  return page_json(found, entry_json);
}

Result<Json> list_own_charges(const Call& call) {
  return list_entries(call, callers_own, /*charges_only=*/true);
}

Result<Json> list_own_entries(const Call& call) {
  return list_entries(call, callers_own, /*charges_only=*/false);
}

Result<Json> list_account_entries(const Call& call) {
  return list_entries(call, account_in_path, /*charges_only=*/false);
}

// One route that sums usage, as a page or as a whole file.
struct Summary {
  ScopeOf scope_of;
  Grouping usual_grouping;

  [[nodiscard]] Result<Json> page(const Call& call) const {
    TRY(const Scope scope, scope_of(call));
    TRY(const UsageFilter filter, read_whole_days(call, scope));
    TRY(const Grouping grouping, read_grouping(call, usual_grouping));
    TRY(const auto wanted, call.page());
    TRY(const auto found, Reports(call.database, scope.asker).summary(filter, grouping, wanted));
    return page_json(found,
                     [&](const credits::UsageGroup& group) { return group_json(group, grouping); });
  }

  Status export_to(const Call& call, CsvExport& file) const {
    TRY(const Scope scope, scope_of(call));
    TRY(const UsageFilter filter, read_whole_days(call, scope));
    TRY(const Grouping grouping, read_grouping(call, usual_grouping));
    const auto add = [&](const credits::UsageGroup& group) {
      file.add(group_json(group, grouping));
    };
    return Reports(call.database, scope.asker).for_each_group(filter, grouping, add, [&] {
      return file.flush();
    });
  }
};

Summary own_summary() { return {callers_own, {.by_day = true, .by_model = true}}; }
Summary admin_summary() { return {all_or_named_account, {.by_account = true}}; }

Json shortfall_json(const credits::Shortfall& shortfall) {
  const credits::Entry& entry = shortfall.entry;
  return Json::object({{"id", entry.id},
                       {"created_at", format_time(entry.created_at)},
                       {"account_id", entry.account_id},
                       {"account_name", shortfall.account_name},
                       {"model", entry.model},
                       {"shortfall", format_credits(entry.amount)},
                       {"request_id", optional_text_json(entry.request_id)},
                       {"refers_to", entry.refers_to.value_or("")}});
}

Result<Json> list_shortfalls(const Call& call) {
  TRY(const auto page, call.page());
  TRY(const auto found, Reports(call.database).shortfalls(page));
  return page_json(found, shortfall_json);
}

Parameters filters_and(Parameters others) {
  others.insert(others.end(), {{"from", "The first day, such as 2030-01-01, in UTC"},
                               {"to", "The last day"},
                               {"key_id", "Only this key"},
                               {"model", "Only this model, by its full id"},
                               {"tags", "Only what has these tags, such as project=apollo"}});
  return others;
}

}  // namespace

Json entry_json(const credits::Entry& entry) {
  const auto of_charge = [&](Json value) { return entry.is_charge() ? std::move(value) : Json(); };
  const bool is_shortfall = entry.kind == credits::movement::kShortfall.kind;
  const bool is_debt = entry.kind == credits::movement::kDebt.kind;
  return Json::object({
      {"id", entry.id},
      {"created_at", format_time(entry.created_at)},
      {"account_id", entry.account_id},
      {"kind", entry.kind},
      {"amount", format_credits(entry.change())},
      {"balance", format_credits(entry.balance)},
      {"cost", of_charge(format_credits(entry.amount))},
      {"is_estimate", of_charge(entry.is_estimate)},
      {"estimated_baseline_cost", of_charge(format_credits(entry.baseline_cost))},
      {"shortfall", is_shortfall ? Json(format_credits(entry.amount)) : Json()},
      {"model", optional_text_json(entry.model)},
      {"request_id", optional_text_json(entry.request_id)},
      {"user_id", optional_text_json(entry.user_id)},
      {"key_id", optional_text_json(entry.key_id)},
      {"input_tokens", of_charge(entry.usage.total_input())},
      {"cache_read_tokens", of_charge(entry.usage.cache_read)},
      {"cache_write_tokens", of_charge(entry.usage.cache_write)},
      {"cache_write_1h_tokens", of_charge(entry.usage.cache_write_1h)},
      {"output_tokens", of_charge(entry.usage.output)},
      {"reasoning_tokens", of_charge(entry.usage.reasoning)},
      {"duration_ms", of_charge(entry.duration)},
      {"prices", entry.prices.empty() ? Json() : Json::parse(entry.prices).value_or(Json())},
      {"reason", optional_text_json(entry.reason)},
      {"refers_to", optional_text_json(entry.refers_to.value_or(""))},
      {"tags", Tags::from_stored(entry.tags).to_json()},
      {"owed", is_debt ? Json(format_credits(entry.amount)) : Json()},
  });
}

Operations report_operations() {
  constexpr Parameter kRequest{"request_id", "Only the charges of this request"};
  constexpr Parameter kGroupBy{"group_by", "Any of day,account,user,key,model,tag:NAME; or none",
                               Parameter::Type::kList};
  constexpr std::string_view kEntryColumns = "created_at id kind amount balance model reason";
  constexpr std::string_view kSumColumns =
      "day account_name account_id user_name key_name key_id model charges input_tokens "
      "output_tokens cost refunded estimated_baseline_cost";
  return {
      {.route = "GET /v1/usage",
       .summary = "List your charges, or a manager's whole account's, newest first",
       .parameters = filters_and({kRequest}),
       .columns = kEntryColumns,
       .run = list_own_charges,
       .is_paged = true},
      {.route = "GET /v1/usage/summary",
       .summary = "Sum your usage, or a manager's whole account's, by day, user, key, model or tag",
       .parameters = filters_and({kGroupBy}),
       .columns = kSumColumns,
       .run = [](const Call& call) { return own_summary().page(call); },
       .export_rows = [](const Call& call,
                         CsvExport& file) { return own_summary().export_to(call, file); },
       .is_paged = true},
      {.route = "GET /v1/ledger",
       .summary = "List your charges with top-ups and all other entries, newest first",
       .parameters = filters_and({kRequest}),
       .columns = kEntryColumns,
       .run = list_own_entries,
       .is_paged = true},
      {.route = "GET /admin/accounts/{id}/ledger",
       .command = "ledger",
       .id_name = "ACCOUNT",
       .example = "research --from 2030-01-01 --csv",
       .summary = "List every change of an account's balance, newest first",
       .parameters = filters_and({kRequest}),
       .columns = kEntryColumns,
       .run = list_account_entries,
       .is_paged = true},
      {.route = "GET /admin/usage",
       .command = "usage",
       .example = "--group-by account,model --from 2030-01-01",
       .summary = "Sum usage by day, account, user, key, model or tag",
       .parameters = filters_and({kGroupBy, {"account", "Only this account"}}),
       .columns = kSumColumns,
       .run = [](const Call& call) { return admin_summary().page(call); },
       .export_rows = [](const Call& call,
                         CsvExport& file) { return admin_summary().export_to(call, file); },
       .is_paged = true},
      {.route = "GET /admin/shortfalls",
       .command = "shortfalls",
       .example = "--limit 20",
       .summary = "List what the operator paid for charges above their holds, newest first",
       .columns = "created_at account_name model shortfall request_id",
       .run = list_shortfalls,
       .is_paged = true},
  };
}

}  // namespace sandgate::accounts

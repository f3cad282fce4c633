// Accounts and their balances, and the audit log.
#include <algorithm>

#include "credits/audit_log.h"
#include "credits/keys.h"
#include "credits/recurring_topups.h"
#include "gateway/admin/accounts/members.h"
#include "gateway/admin/accounts/operation.h"

namespace sandgate::accounts {
namespace {

using credits::Account;
using credits::Accounts;
using Type = Parameter::Type;
using Use = Parameter::Use;

void add_balance(Json& json, const Account& account) {
  json.set("balance", format_credits(account.balance));
  json.set("held", format_credits(account.held));
  json.set("available",
           format_credits(std::max<NanoCredits>(account.balance - account.held - account.owed, 0)));
}

Json account_json(const Account& account) {
  Json json =
      Json::object({{"id", account.id}, {"name", account.name}, {"status", account.status}});
  add_balance(json, account);
  json.set("low_balance", optional_amount_json(account.low_balance));
  json.set("default_user_id", account.default_user_id);
  json.set("created_at", format_time(account.created_at));
  json.set("owed", format_credits(account.owed));
  json.set("member_spending_cap", optional_amount_json(account.for_new_members.cap));
  json.set("member_cap_period", account.for_new_members.period);
  return json;
}

Json audit_json(const credits::NamedEvent& event) {
  return Json::object({{"number", event.number},
                       {"created_at", format_time(event.time)},
                       {"actor", event.actor},
                       {"action", event.action},
                       {"target", event.target},
                       {"details", event.details},
                       {"actor_name", optional_text_json(event.actor_name)},
                       {"actor_key_name", optional_text_json(event.actor_key_name)},
                       {"target_name", optional_text_json(event.target_name)},
                       {"user_name", optional_text_json(event.user_name)},
                       {"account_name", optional_text_json(event.account_name)}});
}

Result<Json> create_account(const Call& call) {
  TRY(const std::string name, call.fields().required_text("name"));
  TRY(const Account account, Accounts(call.database).create(call.actor, name));
  return account_json(account);
}

Result<Json> list_accounts(const Call& call) {
  TRY(const auto page, call.page());
  TRY(const auto found, Accounts(call.database).list(page));
  return page_json(found, account_json);
}

Result<Json> show_account(const Call& call) {
  TRY(const Account account, Accounts(call.database).get(call.id));
  return account_json(account);
}

Result<Json> apply_change(const Call& call, const credits::AccountChange& change) {
  TRY(const Account account, Accounts(call.database).change(call.actor, call.id, change));
  return account_json(account);
}

Result<Json> update_account(const Call& call) {
  credits::AccountChange change;
  if (call.mentions("member_spending_cap") || call.mentions("member_cap_period")) {
    TRY(const Account account, Accounts(call.database).get(call.id));
    credits::Allowance& allowance = change.for_new_members.emplace(account.for_new_members);
    TRY_OK(call.read_cap(allowance.cap, allowance.period, "member_"));
  }
  if (call.mentions("name")) {
    TRY(change.name, call.fields().required_text("name"));
  }
  if (call.mentions("low_balance")) {
    TRY(const auto threshold, call.optional_amount("low_balance"));
    change.low_balance.emplace(threshold);
  }
  return apply_change(call, change);
}

Result<Json> show_own_account(const Call& call) {
  TRY_OK(Accounts(call.database).check_is_manager(call.caller));
  TRY(const Account account, Accounts(call.database).get(call.caller.account_id));
  return account_json(account);
}

Result<Json> update_own_account(const Call& call) {
  TRY_OK(Accounts(call.database).check_is_manager(call.caller));
  Call for_account = call;
  for_account.id = call.caller.account_id;
  return update_account(for_account);
}

Result<Json> show_recurring_topup(const Call& call) {
  TRY(const Account account, Accounts(call.database).get(call.id));
  TRY(const credits::RecurringTopUp topup, credits::RecurringTopUps(call.database).get(account.id));
  return Json::object({{"account_id", account.id},
                       {"amount", optional_amount_json(topup.amount)},
                       {"period", topup.period}});
}

Result<Json> set_recurring_topup(const Call& call) {
  if (!call.mentions("amount")) {
    return invalid_field("amount", "is required, or null to end the top-ups");
  }
  TRY(const Account account, Accounts(call.database).get(call.id));
  credits::RecurringTopUps topups(call.database);
  TRY(credits::RecurringTopUp topup, topups.get(account.id));
  TRY(topup.amount, call.optional_amount("amount"));
  TRY(topup.period, call.fields().text("period", topup.period));
  TRY_OK(topups.set(call.actor, account.id, topup));
  return show_recurring_topup(call);
}

Result<Json> suspend_account(const Call& call) {
  return apply_change(call, {.is_suspended = true});
}

Result<Json> resume_account(const Call& call) {
  return apply_change(call, {.is_suspended = false});
}

Result<Json> delete_account(const Call& call) {
  Accounts accounts(call.database);
  TRY(const Account account, accounts.get(call.id));
  TRY_OK(accounts.remove(call.actor, account.id));
  return Json::object({{"id", account.id}, {"deleted", true}});
}

Result<Json> list_audit_log(const Call& call) {
  TRY(const auto page, call.page());
  TRY(const TimeSpan span, call.time_span());
  credits::AuditFilter filter{.from = span.from};
  filter.until = span.until.value_or(filter.until);
  TRY(filter.action, call.fields().text("action"));
  TRY(filter.name, call.fields().text("name"));
  TRY(const auto found, credits::read_audit_log(call.database, filter, page));
  return page_json(found, audit_json);
}

Result<Json> show_own_credits(const Call& call) {
  TRY(const Account account, Accounts(call.database).get(call.caller.account_id));
  Json json = Json::object();
  add_balance(json, account);
  if (account.owed > 0) {
    json.set("owed", format_credits(account.owed));
  }
  TRY(const credits::User user, Accounts(call.database).get_user(call.caller.user_id));
  if (user.allowance.cap) {
    add_allowance(json.slot("allowance"), user);
  }
  if (call.caller.is_restricted) {
    TRY(const credits::Key key, credits::Keys(call.database).get(call.caller.key_id));
    json.set("key", key.settings.to_json()).set("spent", format_credits(key.spent));
  }
  return json;
}

}  // namespace

Operations account_operations() {
  constexpr Parameter kMemberCap{"member_spending_cap", "The allowance that new members get",
                                 Type::kAmount, Use::kClearable};
  constexpr Parameter kMemberPeriod{"member_cap_period",
                                    "day, month or lifetime (the default), in UTC"};
  return {
      {.route = "GET /v1/account",
       .summary = "Show the account that you manage",
       .run = show_own_account},
      {.route = "PATCH /v1/account",
       .summary = "Set the allowance that new members of your account get",
       .parameters = {kMemberCap, kMemberPeriod},
       .run = update_own_account},
      {.route = "GET /v1/credits",
       .summary = "Show your balance, and what running requests hold of it",
       .run = show_own_credits},
      {.route = "POST /admin/accounts",
       .command = "accounts create",
       .example = "research",
       .summary = "Create an account",
       .parameters = {{"name", "What to call it", Type::kText, Use::kPositional}},
       .run = create_account},
      {.route = "GET /admin/accounts",
       .command = "accounts list",
       .summary = "List the accounts",
       .columns = "id name status balance held created_at",
       .run = list_accounts,
       .is_paged = true},
      {.route = "GET /admin/accounts/{id}",
       .command = "accounts show",
       .id_name = "ACCOUNT",
       .example = "research",
       .summary = "Show an account",
       .run = show_account},
      {.route = "PATCH /admin/accounts/{id}",
       .command = "accounts update",
       .id_name = "ACCOUNT",
       .example = "research --low-balance 5.00",
       .summary =
           "Rename an account, or set its low-balance threshold or the allowance of new members",
       .parameters = {{"name", "The new name"},
                      {"low_balance", "Call the webhook below this balance", Type::kAmount,
                       Use::kClearable},
                      kMemberCap,
                      kMemberPeriod},
       .run = update_account},
      {.route = "GET /admin/accounts/{id}/recurring-topup",
       .command = "recurring-topup show",
       .id_name = "ACCOUNT",
       .example = "research",
       .summary = "Show the credit that an account gets each day or month",
       .run = show_recurring_topup},
      {.route = "POST /admin/accounts/{id}/recurring-topup",
       .command = "recurring-topup set",
       .id_name = "ACCOUNT",
       .example = "research --amount 50.00 --period month",
       .summary = "Give an account credit each day or month, beginning with this one",
       .parameters = {{"amount", "In credits", Type::kAmount, Use::kClearable},
                      {"period", "day or month (the default), in UTC"}},
       .run = set_recurring_topup},
      {.route = "POST /admin/accounts/{id}/suspend",
       .command = "accounts suspend",
       .id_name = "ACCOUNT",
       .example = "research",
       .summary = "Refuse an account's requests, keeping its balance and data",
       .run = suspend_account},
      {.route = "POST /admin/accounts/{id}/resume",
       .command = "accounts resume",
       .id_name = "ACCOUNT",
       .example = "research",
       .summary = "End an account's suspension",
       .run = resume_account},
      {.route = "DELETE /admin/accounts/{id}",
       .command = "accounts delete",
       .id_name = "ACCOUNT",
       .example = "research",
       .summary = "Delete an account for good, with its users, keys and stored data",
       .run = delete_account},
      {.route = "GET /admin/audit",
       .command = "audit",
       .example = "--name research --action credit",
       .summary = "List what administrators did, newest first",
       .parameters = {{"name",
                       "Only events that name this person, account or key, or have this id"},
                      {"action", "Only this action, such as key.issue, or this kind, such as key"},
                      {"from", "The first day, such as 2030-01-01, in UTC"},
                      {"to", "The last day"}},
       .columns = "created_at actor actor_name action target target_name details",
       .run = list_audit_log,
       .is_paged = true},
  };
}

}  // namespace sandgate::accounts

// The users of an account: any account's for an admin, and their own account's for a manager.
#include "gateway/admin/accounts/members.h"

#include <algorithm>

#include "gateway/admin/accounts/operation.h"

namespace sandgate::accounts {
namespace {

using credits::Accounts;
using credits::User;
using Type = Parameter::Type;
using Use = Parameter::Use;

Json user_json(const User& user) {
  Json json = Json::object({{"id", user.id},
                            {"account_id", user.account_id},
                            {"name", user.name},
                            {"is_admin", user.is_admin},
                            {"is_manager", user.is_manager},
                            {"created_at", format_time(user.created_at)}});
  add_allowance(json, user);
  return json;
}

Result<Json> add_user(const Call& call, std::string_view account) {
  TRY(const std::string name, call.fields().required_text("name"));
  TRY(const auto is_admin, call.fields().flag("is_admin"));
  TRY(const auto is_manager, call.fields().flag("is_manager"));
  const credits::UserRoles roles{.is_admin = is_admin.value_or(false),
                                 .is_manager = is_manager.value_or(false)};
  const auto edit = [&](credits::Allowance& allowance) {
    return call.read_cap(allowance.cap, allowance.period);
  };
  TRY(const User user, Accounts(call.database).create_user(call.actor, account, name, roles, edit));
  return user_json(user);
}

Result<Json> create_user(const Call& call) { return add_user(call, call.id); }

Result<Json> update_user(const Call& call) {
  if (call.arguments.size() == 0) {
    return invalid_field("is_manager", "or `spending_cap` is required");
  }
  TRY(const auto is_manager, call.fields().flag("is_manager"));
  const auto edit = [&](User& user) {
    user.is_manager = is_manager.value_or(user.is_manager);
    return call.read_cap(user.allowance.cap, user.allowance.period);
  };
  TRY(const User user, Accounts(call.database).change_user(call.actor, call.id, edit));
  return user_json(user);
}

Result<Json> users_of(const Call& call, std::string_view account, const std::string& asker) {
  TRY(const auto page, call.page());
  TRY(const auto found, Accounts(call.database).list_users(account, page, asker));
  return page_json(found, user_json);
}

Result<Json> list_users(const Call& call) {
  return users_of(call, call.id, credits::kAdminReports);
}

Result<Json> delete_user(const Call& call) {
  TRY_OK(Accounts(call.database).remove_user(call.actor, call.id));
  return Json::object({{"id", call.id}, {"deleted", true}});
}

Result<Json> create_member(const Call& call) {
  TRY_OK(Accounts(call.database).check_is_manager(call.caller));
  return add_user(call, call.caller.account_id);
}

Result<Json> list_members(const Call& call) {
  TRY_OK(Accounts(call.database).check_is_manager(call.caller));
  return users_of(call, call.caller.account_id, call.caller.account_id);
}

Result<Json> update_member(const Call& call) {
  TRY_OK(Accounts(call.database).member_for_manager(call.caller, call.id));
  return update_user(call);
}

// A key that leaks from a script must not erase people's conversations.
Result<Json> delete_member(const Call& call) {
  TRY_OK(Accounts(call.database).member_for_manager(call.caller, call.id));
  if (!call.caller.key_id.empty()) {
    return fail(Code::kForbidden, "Sign in to delete a member. An API key cannot.",
                "sign_in_required");
  }
  return delete_user(call);
}

}  // namespace

void add_allowance(Json& json, const User& user) {
  const auto& [cap, period] = user.allowance;
  json.set("spending_cap", optional_amount_json(cap));
  json.set("cap_period", period);
  json.set("spent", format_credits(user.spent));
  json.set("left",
           cap ? Json(format_credits(std::max<NanoCredits>(*cap - user.spent, 0))) : Json());
  json.set("resets_at",
           cap ? optional_time_json(credits::end_of_period(period, system_clock().now())) : Json());
}

Operations member_operations() {
  constexpr Parameter kName{"name", "Unique within the account", Type::kText, Use::kPositional};
  constexpr Parameter kNewManager{"is_manager", "Let them manage the account's members",
                                  Type::kFlag};
  constexpr Parameter kManager{
      "is_manager", "true lets them manage the account's members; false ends that", Type::kBoolean};
  constexpr Parameter kCap{"spending_cap",
                           "The most that they may spend in a period, with all keys and the chat",
                           Type::kAmount, Use::kClearable};
  constexpr Parameter kPeriod{"cap_period", "day, month or lifetime, in UTC"};
  constexpr std::string_view kColumns =
      "id name is_admin is_manager created_at spending_cap cap_period spent";
  return {
      {.route = "POST /admin/accounts/{id}/users",
       .command = "users create",
       .id_name = "ACCOUNT",
       .example = "research ada",
       .summary = "Add a user to an account",
       .parameters = {kName,
                      {"is_admin", "Give admin rights in the web console", Type::kFlag},
                      kNewManager,
                      kCap,
                      kPeriod},
       .run = create_user},
      {.route = "PATCH /admin/users/{id}",
       .command = "users update",
       .id_name = "USER_ID",
       .example = "user_... --spending-cap 20.00 --cap-period month",
       .summary = "Set a user's allowance, or whether they manage their account",
       .parameters = {kManager, kCap, kPeriod},
       .run = update_user},
      {.route = "GET /admin/accounts/{id}/users",
       .command = "users list",
       .id_name = "ACCOUNT",
       .example = "research",
       .summary = "List an account's users, with what they have spent",
       .columns = kColumns,
       .run = list_users,
       .is_paged = true},
      {.route = "DELETE /admin/users/{id}",
       .command = "users delete",
       .id_name = "USER_ID",
       .example = "user_...",
       .summary = "Delete a user for good, with their keys and stored data",
       .run = delete_user},
      {.route = "POST /v1/members",
       .summary = "Add a member to the account that you manage",
       .parameters = {kName, kNewManager, kCap, kPeriod},
       .run = create_member},
      {.route = "GET /v1/members",
       .summary = "List the members of the account that you manage, with what they have spent",
       .columns = kColumns,
       .run = list_members,
       .is_paged = true},
      {.route = "PATCH /v1/members/{id}",
       .summary = "Set a member's allowance, or whether they are a manager too",
       .parameters = {kManager, kCap, kPeriod},
       .run = update_member},
      {.route = "DELETE /v1/members/{id}",
       .summary = "Delete a member for good, with their keys and stored data",
       .run = delete_member},
  };
}

}  // namespace sandgate::accounts

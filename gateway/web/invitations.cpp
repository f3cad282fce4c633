#include "gateway/web/invitations.h"

#include "credits/people_list.h"
#include "credits/records.h"
#include "gateway/web/sign_in_store.h"

namespace sandgate::web {
namespace {

// An admin's or a default user's link would hand over more than a membership.
Result<bool> may_get_link(Transaction& tx, const credits::Account& account,
                          const credits::User& user) {
  if (user.is_admin || user.id == account.default_user_id) {
    return false;
  }
  return has_never_had_a_way_in(tx, user.id);
}

Result<Json> invite_one(Transaction& tx, const Invitation& invitation,
                        const credits::Account& account, const credits::ListedPerson& person) {
  const UnixMillis now = system_clock().now();
  TRY(const bool is_known, credits::has_user_named(tx, account.id, person.name));
  credits::User user{
      .name = person.name, .is_manager = person.is_manager, .allowance = account.for_new_members};
  user.allowance.cap = person.cap ? person.cap : user.allowance.cap;
  user.allowance.period = person.period.empty() ? user.allowance.period : person.period;
  if (is_known) {
    TRY(user, credits::find_user_of(tx, account, person.name));
  } else if (!invitation.is_dry_run) {
    TRY(user, credits::insert_user(tx, invitation.actor, account.id, person.name,
                                   {.is_manager = person.is_manager}, user.allowance, now));
  }
  Json row = Json::object(
      {{"line", person.line},
       {"name", user.name},
       {"user_id", user.id.empty() ? Json() : Json(user.id)},
       {"is_new", !is_known},
       {"is_manager", user.is_manager},
       {"spending_cap", user.allowance.cap ? Json(format_credits(*user.allowance.cap)) : Json()},
       {"cap_period", user.allowance.period},
       {"url", nullptr}});
  TRY(const bool gets_link, may_get_link(tx, account, user));
  if (gets_link && !invitation.is_dry_run && !invitation.link_base.empty()) {
    TRY(const SignInLink link, insert_link(tx, user.id, now));
    TRY_OK(credits::append_audit(tx, now, invitation.actor, "sign_in_link.issue", user.id));
    row.set("url", invitation.link_base + link.path());
  }
  return row;
}

Status serve_invitation(Database& database, const std::string& link_base,
                        const std::string& account, http::Exchange& exchange) {
  Invitation invitation{
      .actor = credits::Actor::of(exchange.caller()), .account = account, .link_base = link_base};
  for (const std::string& name : exchange.query_names()) {
    const std::string value = exchange.query(name);
    if (name != "dry_run" || (value != "true" && value != "false")) {
      return invalid_field("dry_run", "is the only query parameter, and must be true or false");
    }
    invitation.is_dry_run = value == "true";
  }
  TRY(invitation.list, exchange.read_body());
  TRY(const Json invited, invite(database, invitation));
  exchange.send_json(invited);
  return {};
}

}  // namespace

Result<Json> invite(Database& database, const Invitation& invitation) {
  TRY(const std::vector<credits::ListedPerson> people, credits::read_people_list(invitation.list));
  return database.write([&](Transaction& tx) -> Result<Json> {
    TRY(const credits::Account account, credits::find_account(tx, invitation.account));
    Json rows = Json::array();
    for (const credits::ListedPerson& person : people) {
      TRY(Json row, invite_one(tx, invitation, account, person));
      rows.push(std::move(row));
    }
    return Json::object({{"data", std::move(rows)}, {"dry_run", invitation.is_dry_run}});
  });
}

void add_invitation_routes(Database& database, const std::string& link_base, http::Routes& routes) {
  routes.add({"POST", "/admin/accounts/{id}/invitations", http::Access::kAdmin,
              "Invite the people of a list or a CSV file, all or none",
              [&database, link_base](http::Exchange& exchange) {
                return serve_invitation(database, link_base, exchange.parameter("id"), exchange);
              }});
  routes.add({"POST", "/v1/invitations", http::Access::kUser,
              "Invite the people of a list or a CSV file to the account that you manage",
              [&database, link_base](http::Exchange& exchange) -> Status {
                TRY_OK(credits::Accounts(database).check_is_manager(exchange.caller()));
                return serve_invitation(database, link_base, exchange.caller().account_id,
                                        exchange);
              }});
}

}  // namespace sandgate::web

#include "gateway/web/oidc/identity_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/text.h"
#include "credits/records.h"
#include "gateway/web/sign_in_store.h"

namespace sandgate::web {
namespace {

using credits::Account;
using credits::User;

// The granted role of a user whom an admin made, and whom the rules therefore do not govern.
constexpr std::string_view kConnected = "connected";

credits::Actor sign_on_actor() { return {"single-sign-on"}; }

struct Grant {
  Account account;
  Role role = Role::kMember;
};

bool applies(const SignOnRule& rule, const Identity& identity) {
  return rule.group.empty() ? identity.verified_email.ends_with("@" + rule.domain)
                            : std::ranges::count(identity.groups, rule.group) > 0;
}

// The highest role in the account of the user, or for a newcomer in that of the first rule that
// applies.
Result<Grant> grant_for(Transaction& tx, const Identity& identity,
                        const std::vector<SignOnRule>& rules, std::string account_id) {
  std::optional<Grant> grant;
  for (const SignOnRule& rule : rules) {
    if (!applies(rule, identity)) {
      continue;
    }
    Result<Account> account = credits::find_account(tx, rule.account);
    if (!account && account.error().code != Code::kUnavailable) {
      return fail(Code::kForbidden,
                  "A rule of web.oidc names no one account. " + account.error().message,
                  "sso_no_account");
    }
    TRY_OK(account);
    account_id = account_id.empty() ? account->id : account_id;
    if (account->id == account_id && (!grant || rule.role > grant->role)) {
      grant = {std::move(*account), rule.role};
    }
  }
  if (!grant) {
    return fail(Code::kForbidden,
                "No rule of web.oidc gives this person's groups or verified domain their account",
                "sso_not_allowed");
  }
  TRY_OK(credits::check_account_status(grant->account.status));
  return std::move(*grant);
}

credits::UserRoles roles_of(Role role) {
  return {.is_admin = role == Role::kAdmin, .is_manager = role >= Role::kManager};
}

Status give_role(Transaction& tx, User user, Role role) {
  const credits::UserRoles roles = roles_of(role);
  user.is_admin = roles.is_admin;
  user.is_manager = roles.is_manager;
  return credits::save_user(tx, sign_on_actor(), user, system_clock().now());
}

Result<std::optional<User>> invited_user(Transaction& tx, const Identity& identity,
                                         const Account& account) {
  TRY(const bool is_named, credits::has_user_named(tx, account.id, identity.verified_email));
  if (!is_named) {
    return std::nullopt;
  }
  TRY(User user, credits::find_user_of(tx, account, identity.verified_email));
  TRY(const bool is_unused, has_never_had_a_way_in(tx, user.id));
  return is_unused && equals_ignoring_case(user.name, identity.verified_email)
             ? std::optional(std::move(user))
             : std::nullopt;
}

Result<User> welcome(Transaction& tx, const Identity& identity, const Grant& grant) {
  constexpr std::size_t kTagLength = 6;
  constexpr std::size_t kRoomForTag = 10;
  TRY(std::optional<User> invited, invited_user(tx, identity, grant.account));
  if (invited) {
    // Whoever sent the invitation has its link too.
    TRY_OK(tx.execute("DELETE FROM web_links WHERE user_id = ?1", {invited->id}));
    TRY_OK(grant.role == Role::kMember || invited->is_admin ? Status()
                                                            : give_role(tx, *invited, grant.role));
    return std::move(*invited);
  }
  std::string name =
      credits::checked_name(utf8_head(identity.name, credits::kMaxNameBytes - kRoomForTag))
          .value_or("unnamed");
  TRY(const bool is_taken, credits::has_user_named(tx, grant.account.id, name));
  if (is_taken) {
    name += fmt::format(" ({})", random_token(kTagLength));
  }
  return credits::insert_user(tx, sign_on_actor(), grant.account.id, std::move(name),
                              roles_of(grant.role), grant.account.for_new_members,
                              system_clock().now());
}

Result<std::optional<Row>> known_identity(Transaction& tx, const Identity& identity) {
  return tx.query_one(
      "SELECT i.user_id, i.granted_role FROM web_identities i JOIN users u ON u.id = i.user_id "
      "WHERE i.issuer = ?1 AND i.subject = ?2 AND u.deleted_at IS NULL",
      {identity.issuer, identity.subject});
}

Status store_identity(Transaction& tx, const Identity& identity, const std::string& user_id,
                      std::string_view role) {
  TRY_OK(
      tx.execute("DELETE FROM web_identities WHERE user_id = ?3 OR (issuer = ?1 AND subject = ?2)",
                 {identity.issuer, identity.subject, user_id}));
  TRY_OK(tx.execute(
      "INSERT INTO web_identities (issuer, subject, user_id, granted_role) VALUES (?1, ?2, ?3, ?4)",
      {identity.issuer, identity.subject, user_id, role}));
  return {};
}

}  // namespace

Result<std::string> IdentityStore::begin_flow(std::string_view user_id) {
  std::string secret = random_token(kTokenLength);
  const std::string hash = blake2b(secret);
  const auto insert = [&](Transaction& tx) {
    return tx.execute(
        "INSERT INTO web_sign_on_flows (secret_hash, user_id, expires_at) VALUES (?1, ?2, ?3)",
        {Blob{hash}, user_id, system_clock().now() + kFlowLifetime});
  };
  TRY_OK(database_->write(insert, Durability::kLazy));
  return secret;
}

Result<std::string> IdentityStore::end_flow(std::string_view secret) {
  const std::string hash = blake2b(secret);
  TRY(const auto row, database_->write([&](Transaction& tx) {
    return tx.query_one(
        "DELETE FROM web_sign_on_flows WHERE secret_hash = ?1 AND expires_at > ?2 RETURNING "
        "user_id",
        {Blob{hash}, system_clock().now()});
  }));
  if (!row) {
    return fail(Code::kUnauthenticated, "This sign-in took too long, or has already ended",
                "sso_expired");
  }
  return row->text(0);
}

Result<std::string> IdentityStore::sign_in(const Identity& identity,
                                           const std::vector<SignOnRule>& rules) {
  return database_->write([&](Transaction& tx) -> Result<std::string> {
    TRY(const std::optional<Row> known, known_identity(tx, identity));
    if (known && known->text(1) == kConnected) {
      return known->text(0);
    }
    User user;
    if (known) {
      TRY(user, credits::find_user(tx, known->text(0)));
    }
    TRY(const Grant grant, grant_for(tx, identity, rules, user.account_id));
    if (!known) {
      TRY(user, welcome(tx, identity, grant));
    } else if (known->text(1) != name_of(grant.role)) {
      TRY_OK(give_role(tx, user, grant.role));
    }
    TRY_OK(store_identity(tx, identity, user.id, name_of(grant.role)));
    return user.id;
  });
}

Status IdentityStore::connect(const Identity& identity, const std::string& user_id) {
  return database_->write([&](Transaction& tx) -> Status {
    TRY(const auto taken, tx.query_one("SELECT 1 FROM web_identities i JOIN users u ON u.id = "
                                       "i.user_id WHERE u.deleted_at IS NULL "
                                       "AND (i.user_id = ?3 OR (i.issuer = ?1 AND i.subject = ?2))",
                                       {identity.issuer, identity.subject, user_id}));
    if (taken) {
      return fail(Code::kConflict, "This identity or this user is already connected",
                  "sso_identity_taken");
    }
    TRY_OK(store_identity(tx, identity, user_id, kConnected));
    return credits::append_audit(tx, system_clock().now(), {user_id}, "sign_on.connect", user_id);
  });
}

}  // namespace sandgate::web

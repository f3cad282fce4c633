#include "gateway/web/sign_in_store.h"

#include "common/crypto.h"
#include "common/text.h"
#include "common/unicode.h"
#include "credits/default_user.h"
#include "credits/journal.h"
#include "credits/records.h"

namespace sandgate::web {
namespace {

Failure dead_link() {
  return fail(Code::kNotFound,
              "This link has expired or was already used. Ask an admin for a new one.",
              "link_expired");
}

Failure password_changed() {
  return fail(Code::kUnauthenticated, "The password has just been changed.", "wrong_password");
}

Login read_login(const Row& row) {
  return {.user_id = row.text(0), .username = row.text(1), .password_hash = row.text(2)};
}

Status end_sessions_and_link(Transaction& tx, std::string_view user_id) {
  TRY_OK(tx.execute("DELETE FROM web_sessions WHERE user_id = ?1", {user_id}));
  TRY_OK(tx.execute("DELETE FROM web_links WHERE user_id = ?1", {user_id}));
  return {};
}

// A user may always keep the username that they have, even if another older one folds alike.
Status check_username_is_free(Transaction& tx, const Login& login, std::string_view folded) {
  TRY(const auto namesake,
      tx.query_one("SELECT 1 FROM web_logins WHERE folded_username = ?1 AND user_id <> ?2 "
                   "AND NOT EXISTS (SELECT 1 FROM web_logins WHERE user_id = ?2 AND username = ?3)",
                   {folded, login.user_id, login.username}));
  if (namesake) {
    return fail(Code::kConflict, "That username is taken. Choose another.", "username_taken");
  }
  return {};
}

Status store_login(Transaction& tx, const Login& login) {
  const std::string folded = fold_name(login.username);
  TRY_OK(check_username_is_free(tx, login, folded));
  TRY_OK(
      tx.execute("INSERT INTO web_logins (user_id, username, password_hash, folded_username) "
                 "VALUES (?1, ?2, ?3, ?4) ON CONFLICT (user_id) "
                 "DO UPDATE SET username = ?2, password_hash = ?3, folded_username = ?4",
                 {login.user_id, login.username, login.password_hash, folded}));
  return credits::name_default_user(tx, login.user_id, login.username);
}

Status count_against(Transaction& tx, const AttemptLimit& limit, UnixMillis now) {
  const std::string subject = blake2b(limit.subject);
  TRY_OK(tx.execute("DELETE FROM web_attempts WHERE subject_hash = ?1 AND expires_at <= ?2",
                    {Blob{subject}, now}));
  TRY(const auto row, tx.query_one("INSERT INTO web_attempts (subject_hash, attempts, expires_at) "
                                   "VALUES (?1, 1, ?2) ON CONFLICT (subject_hash) "
                                   "DO UPDATE SET attempts = web_attempts.attempts + 1 "
                                   "RETURNING attempts, expires_at",
                                   {Blob{subject}, now + SignInStore::kAttemptWindow}));
  if (row->integer(0) > limit.most) {
    return fail_retry(Code::kRateLimited, "Too many failed attempts. Try again in a few minutes.",
                      "too_many_attempts", row->integer(1) - now);
  }
  return {};
}

}  // namespace

Status SignInStore::fold_older_usernames() {
  TRY(const std::vector<Row> rows, database_->read([&](Transaction& tx) {
    return tx.query("SELECT username FROM web_logins WHERE folded_username IS NULL", {});
  }));
  if (rows.empty()) {
    return {};
  }
  return database_->write([&](Transaction& tx) -> Status {
    for (const Row& row : rows) {
      const std::string& username = row.text(0);
      const std::string folded = fold_name(username);
      TRY_OK(tx.execute("UPDATE web_logins SET folded_username = ?2 WHERE username = ?1",
                        {username, folded}));
    }
    return {};
  });
}

Result<std::optional<Login>> SignInStore::login_named(std::string_view username) {
  TRY_OK(fold_older_usernames());
  const std::string folded = fold_name(username);
  TRY(const std::vector<Row> rows, database_->read([&](Transaction& tx) {
    return tx.query(
        "SELECT user_id, username, password_hash FROM web_logins WHERE folded_username = ?1",
        {folded});
  }));
  for (const Row& row : rows) {
    if (rows.size() == 1 || row.text(1) == username) {
      return read_login(row);
    }
  }
  return std::nullopt;
}

Result<std::optional<Login>> SignInStore::login_of(std::string_view user_id) {
  TRY(const auto row, database_->read([&](Transaction& tx) {
    return tx.query_one(
        "SELECT user_id, username, password_hash FROM web_logins WHERE user_id = ?1", {user_id});
  }));
  return row ? std::optional(read_login(*row)) : std::nullopt;
}

Status SignInStore::change_password(const Login& login, std::string_view new_hash) {
  return database_->write([&](Transaction& tx) -> Status {
    TRY(const auto changed,
        tx.execute(
            "UPDATE web_logins SET password_hash = ?3 WHERE user_id = ?1 AND password_hash = ?2",
            {login.user_id, login.password_hash, new_hash}));
    return changed == 0 ? password_changed() : end_sessions_and_link(tx, login.user_id);
  });
}

Result<SignInLink> insert_link(Transaction& tx, std::string_view user_id, UnixMillis now) {
  SignInLink link{.token = random_token(kTokenLength),
                  .expires_at = now + SignInStore::kLinkLifetime};
  const std::string hash = blake2b(link.token);
  TRY_OK(
      tx.execute("INSERT INTO web_links (user_id, token_hash, expires_at) VALUES (?1, ?2, ?3) "
                 "ON CONFLICT (user_id) DO UPDATE SET token_hash = ?2, expires_at = ?3",
                 {user_id, Blob{hash}, link.expires_at}));
  return link;
}

Result<bool> has_never_had_a_way_in(Transaction& tx, std::string_view user_id) {
  TRY(const auto way, tx.query_one("SELECT 1 FROM web_logins WHERE user_id = ?1 UNION ALL "
                                   "SELECT 1 FROM web_identities WHERE user_id = ?1 UNION ALL "
                                   "SELECT 1 FROM users u JOIN api_keys k ON k.account_id = "
                                   "u.account_id AND k.user_id = u.id "
                                   "WHERE u.id = ?1 LIMIT 1",
                                   {user_id}));
  return !way;
}

Result<SignInLink> SignInStore::issue_link(std::string_view user_id) {
  return database_->write([&](Transaction& tx) { return insert_link(tx, user_id, clock_->now()); });
}

// The mark in its name keeps a stranger from taking a name that an admin's commands or rules use.
Status SignInStore::sign_up(Login& login, NanoCredits credit) {
  constexpr std::size_t kLongestStem = 180;
  TRY_OK(fold_older_usernames());
  TRY(const std::string name,
      credits::checked_name(std::string(utf8_head(login.username, kLongestStem)) + " (signed up)"));
  const UnixMillis now = clock_->now();
  return database_->write([&](Transaction& tx) -> Status {
    TRY(const credits::Account account,
        credits::insert_account(tx, name, /*has_admin_user=*/false, now));
    login.user_id = account.default_user_id;
    TRY_OK(store_login(tx, login));
    if (credit > 0) {
      credits::Entry entry =
          credits::make_entry(credits::movement::kTopUp, account.id, credit, now);
      entry.reason = "For signing up";
      TRY_OK(credits::post(tx, entry));
    }
    return credits::append_audit(tx, now, {login.user_id}, "account.sign_up", account.id,
                                 Json::object({{"name", name}}));
  });
}

Result<std::string> SignInStore::user_of_link(std::string_view token) {
  const std::string hash = blake2b(token);
  TRY(const auto row, database_->read([&](Transaction& tx) {
    return tx.query_one("SELECT user_id FROM web_links WHERE token_hash = ?1 AND expires_at > ?2",
                        {Blob{hash}, clock_->now()});
  }));
  if (!row) {
    return dead_link();
  }
  return row->text(0);
}

Status SignInStore::redeem_link(std::string_view token, const Login& login) {
  TRY_OK(fold_older_usernames());
  const std::string hash = blake2b(token);
  return database_->write([&](Transaction& tx) -> Status {
    TRY(const auto used,
        tx.execute(
            "DELETE FROM web_links WHERE token_hash = ?1 AND user_id = ?2 AND expires_at > ?3",
            {Blob{hash}, login.user_id, clock_->now()}));
    if (used == 0) {
      return dead_link();
    }
    TRY_OK(store_login(tx, login));
    return end_sessions_and_link(tx, login.user_id);
  });
}

Result<std::string> SignInStore::open_session(const Login& login, Millis lifetime) {
  std::string token = random_token(kTokenLength);
  const std::string hash = blake2b(token);
  TRY(const auto opened, database_->write([&](Transaction& tx) {
    return tx.execute(
        "INSERT INTO web_sessions (token_hash, user_id, expires_at) "
        "SELECT ?1, user_id, ?2 FROM web_logins WHERE user_id = ?3 AND password_hash = ?4",
        {Blob{hash}, clock_->now() + lifetime, login.user_id, login.password_hash});
  }));
  if (opened == 0) {
    return password_changed();
  }
  return token;
}

Result<std::string> SignInStore::open_session_of(std::string_view user_id, Millis lifetime) {
  std::string token = random_token(kTokenLength);
  const std::string hash = blake2b(token);
  TRY_OK(database_->write([&](Transaction& tx) {
    return tx.execute(
        "INSERT INTO web_sessions (token_hash, user_id, expires_at) VALUES (?1, ?2, ?3)",
        {Blob{hash}, user_id, clock_->now() + lifetime});
  }));
  return token;
}

Result<bool> SignInStore::has_identity(std::string_view user_id) {
  TRY(const auto row, database_->read([&](Transaction& tx) {
    return tx.query_one("SELECT 1 FROM web_identities WHERE user_id = ?1", {user_id});
  }));
  return row.has_value();
}

Result<std::string> SignInStore::user_of_session(std::string_view token) {
  const std::string hash = blake2b(token);
  TRY(const auto row, database_->read([&](Transaction& tx) {
    return tx.query_one(
        "SELECT user_id FROM web_sessions WHERE token_hash = ?1 AND expires_at > ?2",
        {Blob{hash}, clock_->now()});
  }));
  if (!row) {
    return fail(Code::kUnauthenticated, "The sign-in has ended. Sign in again.", "signed_out");
  }
  return row->text(0);
}

Status SignInStore::close_session(std::string_view token) {
  const std::string hash = blake2b(token);
  TRY_OK(database_->write([&](Transaction& tx) {
    return tx.execute("DELETE FROM web_sessions WHERE token_hash = ?1", {Blob{hash}});
  }));
  return {};
}

Status SignInStore::count_attempt(const std::vector<AttemptLimit>& limits) {
  return database_->write(
      [&](Transaction& tx) -> Status {
        for (const AttemptLimit& limit : limits) {
          TRY_OK(count_against(tx, limit, clock_->now()));
        }
        return {};
      },
      Durability::kLazy);
}

Status SignInStore::uncount_attempt(const std::vector<AttemptLimit>& limits) {
  return database_->write(
      [&](Transaction& tx) -> Status {
        for (const AttemptLimit& limit : limits) {
          const std::string subject = blake2b(limit.subject);
          TRY_OK(
              tx.execute("UPDATE web_attempts SET attempts = attempts - 1 "
                         "WHERE subject_hash = ?1 AND attempts > 0",
                         {Blob{subject}}));
        }
        return {};
      },
      Durability::kLazy);
}

Status SignInStore::erase_user(std::string_view user_id) {
  return database_->write([&](Transaction& tx) -> Status {
    TRY_OK(tx.execute("DELETE FROM web_logins WHERE user_id = ?1", {user_id}));
    TRY_OK(tx.execute("DELETE FROM web_identities WHERE user_id = ?1", {user_id}));
    return end_sessions_and_link(tx, user_id);
  });
}

Status SignInStore::sweep_expired() {
  const UnixMillis now = clock_->now();
  return database_->write(
      [&](Transaction& tx) -> Status {
        TRY_OK(tx.execute("DELETE FROM web_sessions WHERE expires_at <= ?1", {now}));
        TRY_OK(tx.execute("DELETE FROM web_links WHERE expires_at <= ?1", {now}));
        TRY_OK(tx.execute("DELETE FROM web_attempts WHERE expires_at <= ?1", {now}));
        TRY_OK(tx.execute("DELETE FROM web_sign_on_flows WHERE expires_at <= ?1", {now}));
        return {};
      },
      Durability::kLazy);
}

}  // namespace sandgate::web

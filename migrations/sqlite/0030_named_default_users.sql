-- A person who joined through an account's default user takes their username as their name, unless
-- another user of the account has it. The server folds the new names when it starts.
UPDATE users
SET name = (SELECT username FROM web_logins WHERE user_id = users.id), folded_name = NULL
WHERE name = 'default'
  AND id IN (SELECT default_user_id FROM accounts)
  AND EXISTS (
    SELECT 1 FROM web_logins login
    WHERE login.user_id = users.id AND NOT EXISTS (
      SELECT 1 FROM users other
      WHERE other.account_id = users.account_id AND other.deleted_at IS NULL
        AND (lower(other.name) = lower(login.username) OR other.folded_name = login.folded_username)));

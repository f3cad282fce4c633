-- A person's allowance, and the one that an account gives its new members.
ALTER TABLE users ADD COLUMN spending_cap INTEGER;
ALTER TABLE users ADD COLUMN cap_period TEXT NOT NULL DEFAULT 'lifetime';
ALTER TABLE accounts ADD COLUMN member_cap INTEGER;
ALTER TABLE accounts ADD COLUMN member_cap_period TEXT NOT NULL DEFAULT 'lifetime';
ALTER TABLE holds ADD COLUMN user_id TEXT NOT NULL DEFAULT '';
CREATE INDEX daily_usage_by_user ON daily_usage (user_id, day);

CREATE TABLE recurring_topups (
  account_id TEXT PRIMARY KEY,
  amount INTEGER,  -- NULL while it is switched off, which must not forget the last payment.
  period TEXT NOT NULL,
  paid_day INTEGER NOT NULL  -- Of the last payment, or -1.
) STRICT, WITHOUT ROWID;

-- Credit that was spent before its payment was taken back.
ALTER TABLE accounts ADD COLUMN owed INTEGER NOT NULL DEFAULT 0 CHECK (owed >= 0);

CREATE TABLE payments (
  id TEXT PRIMARY KEY,
  account_id TEXT NOT NULL,
  user_id TEXT NOT NULL,
  amount INTEGER NOT NULL CHECK (amount > 0),
  status TEXT NOT NULL,
  checkout_id TEXT NOT NULL UNIQUE,
  intent_id TEXT NOT NULL,  -- Empty until it is paid.
  receipt_url TEXT NOT NULL,
  taken_back INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  check_at INTEGER  -- When to ask Stripe about it. NULL once nothing is left to learn.
) STRICT, WITHOUT ROWID;
CREATE INDEX payments_by_account ON payments (account_id, id);
CREATE INDEX payments_by_intent ON payments (intent_id);
CREATE INDEX payments_to_check ON payments (check_at) WHERE check_at IS NOT NULL;

-- The latest word on each refund and dispute. It can come before the word on its payment.
CREATE TABLE payment_reversals (
  intent_id TEXT NOT NULL,
  id TEXT NOT NULL,
  kind TEXT NOT NULL,
  amount INTEGER NOT NULL,
  is_final INTEGER NOT NULL,
  as_of INTEGER NOT NULL,
  received_at INTEGER NOT NULL,
  PRIMARY KEY (intent_id, id)
) STRICT, WITHOUT ROWID;

-- Tags are stored as ",name=value,name=value,", in the order of their names, or as ''.
ALTER TABLE api_keys ADD COLUMN tags TEXT NOT NULL DEFAULT '';
ALTER TABLE journal ADD COLUMN tags TEXT NOT NULL DEFAULT '';

-- As daily_usage, for each set of tags. It is apart so that many sets slow no other report.
CREATE TABLE daily_tag_usage (
  account_id TEXT NOT NULL,
  day INTEGER NOT NULL,
  tags TEXT NOT NULL,
  key_id TEXT NOT NULL,
  model TEXT NOT NULL,
  user_id TEXT NOT NULL,
  charges INTEGER NOT NULL,
  input_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  cost INTEGER NOT NULL,
  baseline_cost INTEGER NOT NULL,
  refunded INTEGER NOT NULL,
  PRIMARY KEY (account_id, day, tags, key_id, model, user_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX daily_tag_usage_by_day ON daily_tag_usage (day);
INSERT INTO daily_tag_usage
SELECT account_id, day, '', key_id, model, user_id, charges, input_tokens, output_tokens, cost,
  baseline_cost, refunded FROM daily_usage;

-- Ids begin with their time. `details` is JSON, with all that is not searched for.
CREATE TABLE request_log (
  id TEXT PRIMARY KEY,
  account_id TEXT NOT NULL,
  user_id TEXT NOT NULL,
  model TEXT NOT NULL,
  error_code TEXT NOT NULL,
  details TEXT NOT NULL
) STRICT;
CREATE INDEX request_log_by_account ON request_log (account_id, id);
CREATE INDEX request_log_by_user ON request_log (user_id, id);
CREATE INDEX request_log_by_model ON request_log (model, id);
CREATE INDEX request_log_failures ON request_log (id, error_code) WHERE error_code <> '';

-- People as an identity provider knows them. `granted_role` is what its rules last gave them.
CREATE TABLE web_identities (
  issuer TEXT NOT NULL,
  subject TEXT NOT NULL,
  user_id TEXT NOT NULL UNIQUE,
  granted_role TEXT NOT NULL,
  PRIMARY KEY (issuer, subject)
) STRICT, WITHOUT ROWID;

-- Sign-ins that wait for the identity provider. `user_id` is set to connect a signed-in user.
CREATE TABLE web_sign_on_flows (
  secret_hash BLOB PRIMARY KEY,
  user_id TEXT NOT NULL,
  expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

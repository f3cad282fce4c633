-- ../sqlite/0027_teams.sql explains the tables.
ALTER TABLE users ADD COLUMN spending_cap BIGINT;
ALTER TABLE users ADD COLUMN cap_period TEXT COLLATE "C" NOT NULL DEFAULT 'lifetime';
ALTER TABLE accounts ADD COLUMN member_cap BIGINT;
ALTER TABLE accounts ADD COLUMN member_cap_period TEXT COLLATE "C" NOT NULL DEFAULT 'lifetime';
ALTER TABLE holds ADD COLUMN user_id TEXT COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX daily_usage_by_user ON daily_usage (user_id, day);

CREATE TABLE recurring_topups (
  account_id TEXT COLLATE "C" PRIMARY KEY,
  amount BIGINT,
  period TEXT COLLATE "C" NOT NULL,
  paid_day BIGINT NOT NULL
);

ALTER TABLE accounts ADD COLUMN owed BIGINT NOT NULL DEFAULT 0 CHECK (owed >= 0);

CREATE TABLE payments (
  id TEXT COLLATE "C" PRIMARY KEY,
  account_id TEXT COLLATE "C" NOT NULL,
  user_id TEXT COLLATE "C" NOT NULL,
  amount BIGINT NOT NULL CHECK (amount > 0),
  status TEXT COLLATE "C" NOT NULL,
  checkout_id TEXT COLLATE "C" NOT NULL UNIQUE,
  intent_id TEXT COLLATE "C" NOT NULL,
  receipt_url TEXT COLLATE "C" NOT NULL,
  taken_back BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  check_at BIGINT
);
CREATE INDEX payments_by_account ON payments (account_id, id);
CREATE INDEX payments_by_intent ON payments (intent_id);
CREATE INDEX payments_to_check ON payments (check_at) WHERE check_at IS NOT NULL;

CREATE TABLE payment_reversals (
  intent_id TEXT COLLATE "C" NOT NULL,
  id TEXT COLLATE "C" NOT NULL,
  kind TEXT COLLATE "C" NOT NULL,
  amount BIGINT NOT NULL,
  is_final BIGINT NOT NULL,
  as_of BIGINT NOT NULL,
  received_at BIGINT NOT NULL,
  PRIMARY KEY (intent_id, id)
);

ALTER TABLE api_keys ADD COLUMN tags TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE journal ADD COLUMN tags TEXT COLLATE "C" NOT NULL DEFAULT '';

CREATE TABLE daily_tag_usage (
  account_id TEXT COLLATE "C" NOT NULL,
  day BIGINT NOT NULL,
  tags TEXT COLLATE "C" NOT NULL,
  key_id TEXT COLLATE "C" NOT NULL,
  model TEXT COLLATE "C" NOT NULL,
  user_id TEXT COLLATE "C" NOT NULL,
  charges BIGINT NOT NULL,
  input_tokens BIGINT NOT NULL,
  output_tokens BIGINT NOT NULL,
  cost BIGINT NOT NULL,
  baseline_cost BIGINT NOT NULL,
  refunded BIGINT NOT NULL,
  PRIMARY KEY (account_id, day, tags, key_id, model, user_id)
);
CREATE INDEX daily_tag_usage_by_day ON daily_tag_usage (day);
INSERT INTO daily_tag_usage
SELECT account_id, day, '', key_id, model, user_id, charges, input_tokens, output_tokens, cost,
  baseline_cost, refunded FROM daily_usage;

CREATE TABLE request_log (
  id TEXT COLLATE "C" PRIMARY KEY,
  account_id TEXT COLLATE "C" NOT NULL,
  user_id TEXT COLLATE "C" NOT NULL,
  model TEXT COLLATE "C" NOT NULL,
  error_code TEXT COLLATE "C" NOT NULL,
  details TEXT COLLATE "C" NOT NULL
);
CREATE INDEX request_log_by_account ON request_log (account_id, id);
CREATE INDEX request_log_by_user ON request_log (user_id, id);
CREATE INDEX request_log_by_model ON request_log (model, id);
CREATE INDEX request_log_failures ON request_log (id, error_code) WHERE error_code <> '';

CREATE TABLE web_identities (
  issuer TEXT COLLATE "C" NOT NULL,
  subject TEXT COLLATE "C" NOT NULL,
  user_id TEXT COLLATE "C" NOT NULL UNIQUE,
  granted_role TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (issuer, subject)
);

CREATE TABLE web_sign_on_flows (
  secret_hash BYTEA PRIMARY KEY,
  user_id TEXT COLLATE "C" NOT NULL,
  expires_at BIGINT NOT NULL
);

-- SQLite's name for it, so that reports by tag are written once.
CREATE FUNCTION instr(whole TEXT, part TEXT) RETURNS INTEGER
  LANGUAGE sql IMMUTABLE AS 'SELECT strpos(whole, part)';

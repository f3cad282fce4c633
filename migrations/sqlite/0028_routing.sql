-- What `auto` has learned. None of it is text that a user wrote.

-- `revision` rises across the table, so that each node can read just what has changed. `tallies` is
-- JSON: {task: {model: counts}}. `excluded_vendors` is separated by commas.
CREATE TABLE routing_accounts (
  account_id TEXT PRIMARY KEY,
  revision INTEGER NOT NULL,
  tallies TEXT NOT NULL,
  excluded_vendors TEXT NOT NULL,
  explores INTEGER NOT NULL
) STRICT;
CREATE INDEX routing_accounts_by_revision ON routing_accounts (revision);

-- The answers that can still be rated, and what each counts for now. The last four are millionths.
CREATE TABLE routed_requests (
  id TEXT PRIMARY KEY,
  account_id TEXT NOT NULL,
  task TEXT NOT NULL,
  model TEXT NOT NULL,
  expected INTEGER NOT NULL,
  weight INTEGER NOT NULL,
  bad INTEGER NOT NULL,
  mark INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE routing_days (
  day INTEGER NOT NULL,
  account_id TEXT NOT NULL,
  task TEXT NOT NULL,
  model TEXT NOT NULL,
  requests INTEGER NOT NULL,
  cost INTEGER NOT NULL,
  baseline_cost INTEGER NOT NULL,
  PRIMARY KEY (day, account_id, task, model)
) STRICT, WITHOUT ROWID;

-- The results of `sandgate route evaluate`, by the name of its file. `hardness` is in millionths.
CREATE TABLE routing_trials (
  name TEXT NOT NULL,
  task TEXT NOT NULL,
  model TEXT NOT NULL,
  prompts INTEGER NOT NULL,
  failed INTEGER NOT NULL,
  hardness INTEGER NOT NULL,
  cost INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  PRIMARY KEY (name, task, model)
) STRICT, WITHOUT ROWID;

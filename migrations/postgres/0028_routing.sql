-- ../sqlite/0028_routing.sql explains the tables.
CREATE TABLE routing_accounts (
  account_id TEXT COLLATE "C" PRIMARY KEY,
  revision BIGINT NOT NULL,
  tallies TEXT COLLATE "C" NOT NULL,
  excluded_vendors TEXT COLLATE "C" NOT NULL,
  explores BIGINT NOT NULL
);
CREATE INDEX routing_accounts_by_revision ON routing_accounts (revision);

CREATE TABLE routed_requests (
  id TEXT COLLATE "C" PRIMARY KEY,
  account_id TEXT COLLATE "C" NOT NULL,
  task TEXT COLLATE "C" NOT NULL,
  model TEXT COLLATE "C" NOT NULL,
  expected BIGINT NOT NULL,
  weight BIGINT NOT NULL,
  bad BIGINT NOT NULL,
  mark BIGINT NOT NULL
);

CREATE TABLE routing_days (
  day BIGINT NOT NULL,
  account_id TEXT COLLATE "C" NOT NULL,
  task TEXT COLLATE "C" NOT NULL,
  model TEXT COLLATE "C" NOT NULL,
  requests BIGINT NOT NULL,
  cost BIGINT NOT NULL,
  baseline_cost BIGINT NOT NULL,
  PRIMARY KEY (day, account_id, task, model)
);

CREATE TABLE routing_trials (
  name TEXT COLLATE "C" NOT NULL,
  task TEXT COLLATE "C" NOT NULL,
  model TEXT COLLATE "C" NOT NULL,
  prompts BIGINT NOT NULL,
  failed BIGINT NOT NULL,
  hardness BIGINT NOT NULL,
  cost BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  PRIMARY KEY (name, task, model)
);

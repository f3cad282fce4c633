-- ../sqlite/0020_catalogue.sql explains the tables.
CREATE TABLE catalogue_rows (
  source TEXT COLLATE "C" NOT NULL,
  id TEXT COLLATE "C" NOT NULL,
  fields TEXT NOT NULL,
  day TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (source, id)
);
CREATE TABLE catalogue_state (
  id BIGINT PRIMARY KEY CHECK (id = 1),
  revision BIGINT NOT NULL DEFAULT 0,
  refresh_due_at BIGINT NOT NULL DEFAULT 0,
  refreshed_at BIGINT NOT NULL DEFAULT 0,
  problem TEXT NOT NULL DEFAULT ''
);
CREATE TABLE provisional_charges (
  entry_id TEXT COLLATE "C" PRIMARY KEY,
  model TEXT COLLATE "C" NOT NULL,
  terms TEXT NOT NULL
);
CREATE INDEX provisional_charges_by_model ON provisional_charges (model);

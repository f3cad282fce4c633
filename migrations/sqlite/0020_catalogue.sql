-- What is laid over the built-in catalogue. docs/models.md explains the fields of a row.
CREATE TABLE catalogue_rows (
  source TEXT NOT NULL,  -- "feed" or "admin"
  id TEXT NOT NULL,      -- "provider/id"
  fields TEXT NOT NULL,  -- A JSON object.
  day TEXT NOT NULL,     -- When it was saved, such as "2026-12-30".
  PRIMARY KEY (source, id)
) STRICT;

-- At most one row.
CREATE TABLE catalogue_state (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  revision INTEGER NOT NULL DEFAULT 0,  -- Rises with each change of the rows, for the other nodes.
  refresh_due_at INTEGER NOT NULL DEFAULT 0,
  refreshed_at INTEGER NOT NULL DEFAULT 0,
  problem TEXT NOT NULL DEFAULT ''  -- Why the last refresh changed nothing; empty if it succeeded.
) STRICT;

-- Charges for a model whose price was not known. Each stays until it has been priced again.
CREATE TABLE provisional_charges (
  entry_id TEXT PRIMARY KEY,
  model TEXT NOT NULL,
  terms TEXT NOT NULL  -- A JSON object of what the journal's entry does not hold.
) STRICT;

CREATE INDEX provisional_charges_by_model ON provisional_charges (model);

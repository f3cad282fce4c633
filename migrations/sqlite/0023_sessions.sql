-- The newest sandbox of each conversation or container, and the server that has it. A row outlasts
-- its sandbox, so that the next one can say that variables were lost. Names are keyed hashes.
CREATE TABLE sandbox_sessions (
  user_id TEXT NOT NULL,
  workspace_hash BLOB NOT NULL,
  name_hash BLOB NOT NULL,
  holder TEXT NOT NULL,
  instance TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  PRIMARY KEY (user_id, workspace_hash, name_hash)
) STRICT;
CREATE INDEX sandbox_sessions_by_holder ON sandbox_sessions (holder, started_at);
CREATE INDEX sandbox_sessions_by_age ON sandbox_sessions (started_at);

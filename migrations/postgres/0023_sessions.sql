-- ../sqlite/0023_sessions.sql explains the table.
CREATE TABLE sandbox_sessions (
  user_id TEXT COLLATE "C" NOT NULL,
  workspace_hash BYTEA NOT NULL,
  name_hash BYTEA NOT NULL,
  holder TEXT COLLATE "C" NOT NULL,
  instance TEXT COLLATE "C" NOT NULL,
  started_at BIGINT NOT NULL,
  PRIMARY KEY (user_id, workspace_hash, name_hash)
);
CREATE INDEX sandbox_sessions_by_holder ON sandbox_sessions (holder, started_at);
CREATE INDEX sandbox_sessions_by_age ON sandbox_sessions (started_at);

-- ../sqlite/0026_machines.sql explains the table.
CREATE TABLE machines (
  id TEXT COLLATE "C" PRIMARY KEY,
  user_id TEXT COLLATE "C" NOT NULL,
  holder TEXT COLLATE "C" NOT NULL,
  is_running BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  end_at BIGINT NOT NULL,
  due_at BIGINT NOT NULL,
  sealed BYTEA NOT NULL
);
CREATE INDEX machines_by_user ON machines (user_id);
CREATE INDEX machines_by_due_time ON machines (due_at);

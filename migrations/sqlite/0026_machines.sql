-- The sandboxes that E2B's SDKs have made and that still run or are paused. The files of each are
-- in a workspace of its own.
CREATE TABLE machines (
  id TEXT PRIMARY KEY,
  user_id TEXT NOT NULL,
  holder TEXT NOT NULL,  -- The node that runs it, or ran it last.
  is_running INTEGER NOT NULL,
  started_at INTEGER NOT NULL,
  end_at INTEGER NOT NULL,  -- Its timeout, or when it was paused.
  -- A running one whose holder has not moved this on counts as paused. A paused one is deleted.
  due_at INTEGER NOT NULL,
  sealed BLOB NOT NULL  -- What it was created with.
) STRICT;
CREATE INDEX machines_by_user ON machines (user_id);
CREATE INDEX machines_by_due_time ON machines (due_at);

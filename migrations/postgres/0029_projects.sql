-- ../sqlite/0029_projects.sql explains the tables.
CREATE TABLE web_projects (
  id TEXT COLLATE "C" PRIMARY KEY,
  user_id TEXT COLLATE "C" NOT NULL,
  sealed BYTEA NOT NULL,
  keeps_data BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX web_projects_by_user ON web_projects (user_id, id);
ALTER TABLE conversations ADD COLUMN project_id TEXT COLLATE "C" NOT NULL DEFAULT '';

ALTER TABLE conversation_turns ADD COLUMN decision TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE conversation_turns ADD COLUMN rating TEXT COLLATE "C" NOT NULL DEFAULT '';

CREATE TABLE tool_servers (
  account_id TEXT COLLATE "C" NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  sealed BYTEA NOT NULL,
  PRIMARY KEY (account_id, name)
);

-- A row whose id is its user's id holds their personal instructions.
CREATE TABLE web_projects (
  id TEXT PRIMARY KEY,
  user_id TEXT NOT NULL,
  sealed BLOB NOT NULL,
  keeps_data INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX web_projects_by_user ON web_projects (user_id, id);
ALTER TABLE conversations ADD COLUMN project_id TEXT NOT NULL DEFAULT '';

-- `decision` is the person's last word on a tool call: its id, and then ":yes" or ":no".
ALTER TABLE conversation_turns ADD COLUMN decision TEXT NOT NULL DEFAULT '';
ALTER TABLE conversation_turns ADD COLUMN rating TEXT NOT NULL DEFAULT '';

CREATE TABLE tool_servers (
  account_id TEXT NOT NULL,
  name TEXT NOT NULL,
  sealed BLOB NOT NULL,
  PRIMARY KEY (account_id, name)
) STRICT;

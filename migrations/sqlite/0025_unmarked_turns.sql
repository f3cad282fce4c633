-- Format 1 kept no mark for the users of the agent loop. A user who still has one of its turns
-- counts as such a user, so that a forwarded answer with the same text is never taken for that turn.
ALTER TABLE hidden_turns ADD COLUMN is_unmarked INTEGER NOT NULL DEFAULT 0;
UPDATE hidden_turns SET is_unmarked = 1;
CREATE INDEX unmarked_turns ON hidden_turns (user_id) WHERE is_unmarked = 1;

-- ../sqlite/0025_unmarked_turns.sql explains the column.
ALTER TABLE hidden_turns ADD COLUMN is_unmarked BIGINT NOT NULL DEFAULT 0;
UPDATE hidden_turns SET is_unmarked = 1;
CREATE INDEX unmarked_turns ON hidden_turns (user_id) WHERE is_unmarked = 1;

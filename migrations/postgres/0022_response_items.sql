-- Which stored response holds an item whose id a provider chose.
CREATE TABLE response_items (
  response_id TEXT COLLATE "C" NOT NULL REFERENCES responses (id) ON DELETE CASCADE,
  id TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (response_id, id)
);

CREATE INDEX response_items_by_id ON response_items (id);

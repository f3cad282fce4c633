-- The files of /v1/files. Their content is in hidden workspaces, called shelves, under their ids.
CREATE TABLE stored_files (
  id TEXT PRIMARY KEY,
  user_id TEXT NOT NULL,
  ordinal TEXT NOT NULL,  -- The id without its prefix, which sorts by time.
  shelf TEXT NOT NULL,
  bytes INTEGER NOT NULL,  -- While the file is being written, the most that it may take.
  purpose TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER,
  -- Sealed under the user's key: {"filename", "mime"}. Null until the content is stored.
  sealed BLOB
) STRICT;
CREATE INDEX stored_files_by_user ON stored_files (user_id, ordinal);
CREATE INDEX stored_files_by_shelf ON stored_files (shelf);
CREATE INDEX stored_files_by_expiry ON stored_files (expires_at) WHERE expires_at IS NOT NULL;

-- The ids of files that expired lately, since Anthropic's SDKs have an error for those.
CREATE TABLE expired_files (
  id TEXT PRIMARY KEY,
  user_id TEXT NOT NULL,
  expired_at INTEGER NOT NULL
) STRICT;
CREATE INDEX expired_files_by_time ON expired_files (expired_at);

-- The workspaces that Sandgate named and gave out as containers. The id is the workspace's name.
CREATE TABLE containers (
  user_id TEXT NOT NULL,
  id TEXT NOT NULL,
  ordinal TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  lifetime INTEGER NOT NULL,  -- Milliseconds without use.
  expires_at INTEGER NOT NULL,
  memory_bytes INTEGER,
  forbids_network INTEGER NOT NULL DEFAULT 0,
  -- Both are null for a container that a conversation got by itself.
  name_hash BLOB,
  sealed_name BLOB,
  PRIMARY KEY (user_id, id)
) STRICT;
CREATE INDEX containers_by_user ON containers (user_id, ordinal);
CREATE INDEX containers_by_expiry ON containers (expires_at);

-- The files that a client put into a container.
CREATE TABLE container_uploads (
  user_id TEXT NOT NULL,
  container_hash BLOB NOT NULL,
  path_hash BLOB NOT NULL,
  file_id TEXT NOT NULL,  -- The stored file that it is a copy of, or empty.
  sealed_path BLOB NOT NULL,
  PRIMARY KEY (user_id, container_hash, path_hash)
) STRICT;

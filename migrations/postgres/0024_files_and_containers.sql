-- ../sqlite/0024_files_and_containers.sql explains the tables.
CREATE TABLE stored_files (
  id TEXT COLLATE "C" PRIMARY KEY,
  user_id TEXT COLLATE "C" NOT NULL,
  ordinal TEXT COLLATE "C" NOT NULL,
  shelf TEXT COLLATE "C" NOT NULL,
  bytes BIGINT NOT NULL,
  purpose TEXT COLLATE "C" NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT,
  sealed BYTEA
);
CREATE INDEX stored_files_by_user ON stored_files (user_id, ordinal);
CREATE INDEX stored_files_by_shelf ON stored_files (shelf);
CREATE INDEX stored_files_by_expiry ON stored_files (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE expired_files (
  id TEXT COLLATE "C" PRIMARY KEY,
  user_id TEXT COLLATE "C" NOT NULL,
  expired_at BIGINT NOT NULL
);
CREATE INDEX expired_files_by_time ON expired_files (expired_at);

CREATE TABLE containers (
  user_id TEXT COLLATE "C" NOT NULL,
  id TEXT COLLATE "C" NOT NULL,
  ordinal TEXT COLLATE "C" NOT NULL,
  created_at BIGINT NOT NULL,
  lifetime BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  memory_bytes BIGINT,
  forbids_network BIGINT NOT NULL DEFAULT 0,
  name_hash BYTEA,
  sealed_name BYTEA,
  PRIMARY KEY (user_id, id)
);
CREATE INDEX containers_by_user ON containers (user_id, ordinal);
CREATE INDEX containers_by_expiry ON containers (expires_at);

CREATE TABLE container_uploads (
  user_id TEXT COLLATE "C" NOT NULL,
  container_hash BYTEA NOT NULL,
  path_hash BYTEA NOT NULL,
  file_id TEXT COLLATE "C" NOT NULL,
  sealed_path BYTEA NOT NULL,
  PRIMARY KEY (user_id, container_hash, path_hash)
);

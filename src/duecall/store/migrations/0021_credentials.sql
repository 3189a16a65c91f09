-- Headers that every request under a URL prefix gets. `secret` holds them, encrypted if a key is set.
CREATE TABLE credentials (
    project_id   BIGINT NOT NULL REFERENCES projects (id),
    name         TEXT NOT NULL,
    url_prefix   TEXT NOT NULL,
    header_names TEXT NOT NULL,
    updated_at   BIGINT NOT NULL,
    secret       TEXT NOT NULL,
    PRIMARY KEY (project_id, name)
);

-- The name of the credential that the request was sent with.
ALTER TABLE executions ADD COLUMN credential TEXT;

-- One row, if secrets are encrypted: the id of the key that new ones get, and whether the file may
-- still hold copies from before that key.
CREATE TABLE encryption (
    id             BIGINT PRIMARY KEY,
    key_id         TEXT NOT NULL,
    has_old_copies BIGINT NOT NULL
);

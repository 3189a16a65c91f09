-- What a key or a member may do. Those from before there were roles could do everything.
ALTER TABLE api_keys ADD COLUMN role TEXT NOT NULL DEFAULT 'admin';
ALTER TABLE api_keys ADD COLUMN last_used_at BIGINT;
ALTER TABLE memberships ADD COLUMN role TEXT NOT NULL DEFAULT 'admin';
-- GET /members.
CREATE INDEX memberships_by_project ON memberships (project_id);

-- One-time links that make someone a member. The token is kept only as a digest.
CREATE TABLE invitations (
    project_id BIGINT NOT NULL REFERENCES projects (id),
    email      TEXT NOT NULL,
    role       TEXT NOT NULL,
    invited_by TEXT NOT NULL,
    digest     TEXT NOT NULL UNIQUE,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (project_id, email)
);

-- The larger bodies of generators, stored once for a generator and all of its instances.
CREATE TABLE bodies (
    digest     TEXT NOT NULL,
    project_id BIGINT NOT NULL,
    body       BYTEA NOT NULL,
    PRIMARY KEY (digest, project_id)
);

-- A row with a `shared_body` has that digest's body, and an empty one of its own.
ALTER TABLE jobs ADD COLUMN shared_body TEXT;
ALTER TABLE generators ADD COLUMN shared_body TEXT;
-- Whether a body is still in use.
CREATE INDEX jobs_by_body ON jobs (shared_body, project_id) WHERE shared_body IS NOT NULL;
CREATE INDEX generators_by_body ON generators (shared_body, project_id)
    WHERE shared_body IS NOT NULL;

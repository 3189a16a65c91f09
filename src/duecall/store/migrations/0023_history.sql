-- Who changed what. `owner_id` is the job or the generator. It is 0 for a change to the project by
-- the writer, and -1 for one to its keys or members, whose ids are given out under another lock.
CREATE TABLE history (
    project_id BIGINT NOT NULL,
    owner_id   BIGINT NOT NULL,
    id         BIGINT NOT NULL,
    entry      BYTEA NOT NULL,
    PRIMARY KEY (project_id, owner_id, id)
) /* keyed */;

-- Creating a job writes no row of history, so the job itself says who did.
ALTER TABLE jobs ADD COLUMN created_by TEXT;
ALTER TABLE sweeps ADD COLUMN begun_by TEXT NOT NULL DEFAULT '';

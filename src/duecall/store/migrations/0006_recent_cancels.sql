-- When a key, a tag or an ended job was last cancelled. `last_id` is the project's at that time.
CREATE TABLE recent_cancels (
    name         TEXT NOT NULL,
    project_id   BIGINT NOT NULL,
    last_id      BIGINT NOT NULL,
    cancelled_at BIGINT NOT NULL,
    PRIMARY KEY (name, project_id)
);
-- Retention.
CREATE INDEX recent_cancels_by_age ON recent_cancels (project_id, cancelled_at)
    WHERE cancelled_at IS NOT NULL;

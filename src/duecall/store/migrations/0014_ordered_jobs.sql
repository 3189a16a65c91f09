-- The unfinished jobs of each ordered tag, in the order in which they may start.
CREATE TABLE ordered_jobs (
    project_id   BIGINT NOT NULL,
    tag          TEXT NOT NULL,
    scheduled_at BIGINT NOT NULL,
    job_id       BIGINT NOT NULL,
    PRIMARY KEY (project_id, tag, scheduled_at, job_id)
) /* keyed */;

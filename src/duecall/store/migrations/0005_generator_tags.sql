-- `status` is a copy of the generator's, so that finding the active ones reads no others.
CREATE TABLE generator_tags (
    id         BIGINT NOT NULL,
    project_id BIGINT NOT NULL,
    tag        TEXT NOT NULL,
    status     TEXT NOT NULL,
    PRIMARY KEY (id, project_id, tag),
    FOREIGN KEY (id, project_id) REFERENCES generators (id, project_id) ON DELETE CASCADE
) /* keyed */;
-- GET /generators?tag= and cancels by tag.
CREATE INDEX generator_tags_by_tag ON generator_tags (project_id, tag, status, (id + 0))
    WHERE status IS NOT NULL;

-- After this time no `Retry-After` holds back a job of the project, so claims look for none.
ALTER TABLE projects ADD COLUMN retry_after_until BIGINT NOT NULL DEFAULT 0;

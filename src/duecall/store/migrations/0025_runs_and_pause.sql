-- How many occurrences a generator has sent, and since when it is paused.
ALTER TABLE generators ADD COLUMN runs BIGINT NOT NULL DEFAULT 0;
ALTER TABLE generators ADD COLUMN paused_at BIGINT;

-- What the triggers of a lane's jobs set for themselves. '' and 0 mean that they set nothing.
ALTER TABLE lanes ADD COLUMN window_name TEXT NOT NULL DEFAULT '';
ALTER TABLE lanes ADD COLUMN timeout_ms BIGINT NOT NULL DEFAULT 0;

-- Whether the job asks for a callback, so that other successes are recorded without being read.

ALTER TABLE running ADD COLUMN calls_back BIGINT NOT NULL DEFAULT 0;

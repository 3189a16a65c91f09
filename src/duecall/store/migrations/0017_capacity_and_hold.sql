-- What has been learnt of an origin's capacity, packed. Only a capacity gate has it.
ALTER TABLE gates ADD COLUMN capacity BYTEA;

-- How many attempts in a row have said that the origin is down.
ALTER TABLE gates ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;

-- When the outage hold first spared a job an attempt, in its current run.
ALTER TABLE jobs ADD COLUMN held_since BIGINT;

-- An origin that is down is looked at regularly, also while no job waits for it.
UPDATE gates SET due_at = probe_at WHERE down_since IS NOT NULL AND due_at IS NULL;
UPDATE projects SET due_at = 1
WHERE id IN (SELECT project_id FROM gates WHERE down_since IS NOT NULL);

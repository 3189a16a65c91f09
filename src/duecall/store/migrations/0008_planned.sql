-- The local time that a generator's latest instance stands for, in case the zone data changes.
ALTER TABLE generators ADD COLUMN planned TEXT NOT NULL DEFAULT '';

-- The generators that wait for their rule to be readable again.
CREATE INDEX generators_stalled ON generators (project_id, (id + 0))
    WHERE pending_id IS NULL AND finished_at IS NULL;

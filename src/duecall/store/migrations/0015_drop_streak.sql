-- Failures are counted now, since none is given back.
ALTER TABLE gates DROP COLUMN streak;

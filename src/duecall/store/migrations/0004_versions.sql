-- A node keeps a project in memory between transactions, for as long as both of these stay the same.

-- Drawn at random by each transaction that changes the project's row, lanes, gates or attempts.
ALTER TABLE projects ADD COLUMN version BIGINT NOT NULL DEFAULT 0;
-- Counts the operator's changes, which do not take the project's lock.
ALTER TABLE projects ADD COLUMN operator_changes BIGINT NOT NULL DEFAULT 0;

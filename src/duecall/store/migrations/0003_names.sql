-- Names that say what a column or a table holds.

ALTER TABLE projects RENAME COLUMN news TO pending_alert;
ALTER TABLE projects RENAME COLUMN chores_at TO timers_at;
ALTER TABLE jobs RENAME COLUMN spent TO counted_attempts;
ALTER TABLE receipts RENAME TO first_replies;

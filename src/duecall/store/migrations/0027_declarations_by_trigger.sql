-- Erasing a trigger, which may have lost the key that it was declared under.
CREATE INDEX declarations_by_trigger ON declarations (trigger_id, project_id)
    WHERE trigger_id IS NOT NULL;

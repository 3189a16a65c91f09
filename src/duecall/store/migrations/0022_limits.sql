-- The operator's limits. NULL is none.
ALTER TABLE projects ADD COLUMN most_waiting BIGINT;
ALTER TABLE projects ADD COLUMN most_generators BIGINT;
ALTER TABLE projects ADD COLUMN most_bytes BIGINT;
ALTER TABLE projects ADD COLUMN most_sends BIGINT;

-- A sign-up names its project after the user, adds a space and six digits if that name is taken,
-- and revokes the first key. A project whose quota the operator has changed is trusted.
UPDATE projects
SET most_waiting = 10000, most_generators = 100, most_bytes = 100000000, most_sends = 10
WHERE is_operator = 0 AND plan = 'free' AND custom_limit IS NULL
  AND id NOT IN (SELECT project_id FROM api_keys WHERE name = 'first key')
  AND EXISTS (
    SELECT 1 FROM memberships m JOIN users u ON u.id = m.user_id
    WHERE m.project_id = projects.id
      AND (projects.name = u.email OR (
        length(projects.name) = length(u.email) + 7
        AND substr(projects.name, 1, length(u.email) + 1) = u.email || ' '
      ))
  );

INSERT INTO tallies (project_id, kind, bucket, name, count)
SELECT p.id, 'held', 0, 'generators',
  (SELECT count(*) FROM generators t WHERE t.project_id = p.id AND t.status = 'active')
FROM projects p WHERE p.most_bytes IS NOT NULL;

INSERT INTO tallies (project_id, kind, bucket, name, count)
SELECT project_id, 'held', 0, 'bytes', sum(size) FROM (
  SELECT project_id, length(definition) + length(body) AS size FROM jobs
  WHERE status IS NOT NULL AND project_id IN (SELECT id FROM projects WHERE most_bytes > 0)
  UNION ALL
  SELECT project_id, length(definition) + length(body) FROM generators
  WHERE status IS NOT NULL AND project_id IN (SELECT id FROM projects WHERE most_bytes > 0)
  UNION ALL
  SELECT project_id, length(body) FROM bodies
  WHERE project_id IN (SELECT id FROM projects WHERE most_bytes > 0)
) sizes GROUP BY project_id;

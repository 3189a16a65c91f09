-- Executions and declarations count as stored bytes. First replies have a total of their own.
INSERT INTO tallies (project_id, kind, bucket, name, count)
SELECT project_id, 'held', 0, name, sum(size) FROM (
  SELECT project_id, 'bytes' AS name,
    256 + coalesce(length(response_headers), 0) + coalesce(length(response_body), 0) AS size
  FROM executions
  WHERE job_status IS NOT NULL AND project_id IN (SELECT id FROM projects WHERE most_bytes > 0)
  UNION ALL
  SELECT project_id, 'bytes', 256 + length(definition) FROM declarations
  WHERE project_id IN (SELECT id FROM projects WHERE most_bytes > 0)
  UNION ALL
  SELECT project_id, 'replies', 256 + length(reply) FROM first_replies
  WHERE expires_at IS NOT NULL AND project_id IN (SELECT id FROM projects WHERE most_bytes > 0)
) sizes GROUP BY project_id, name
ON CONFLICT (project_id, kind, bucket, name) DO UPDATE SET count = tallies.count + excluded.count;

-- A job that is answered with 200 writes two index entries less.

-- GET /executions with either status, with none, or with httpStatus=200.
DROP INDEX executions_by_status;
CREATE INDEX executions_by_status ON executions
    (project_id, job_status, status, (CASE http_status WHEN 200 THEN 1 ELSE 0 END), (id + 0))
    WHERE job_status IS NOT NULL;
DROP INDEX executions_by_http_status;
CREATE INDEX executions_by_http_status ON executions (project_id, http_status, (id + 0))
    WHERE http_status <> 200;

-- Retention. It finds completed jobs through their executions.
DROP INDEX jobs_finished;
CREATE INDEX jobs_finished ON jobs (project_id, status, finished_at)
    WHERE finished_at IS NOT NULL AND status <> 'completed';

-- 1 if the response's body was longer than what response_body keeps, otherwise NULL.
ALTER TABLE executions ADD COLUMN response_truncated BIGINT;

-- ?keyPrefix= and ?tag=cust:* (store/search/prefixes.py). Each pair holds the names by stretch of
-- ids, of about an hour and about a second. No other query implies their condition.

CREATE INDEX jobs_names_by_hour ON jobs (project_id, (id >> 37), custom_key, id)
    WHERE length(custom_key) > 0;
CREATE INDEX jobs_names_by_second ON jobs (project_id, (id >> 25), custom_key, id)
    WHERE length(custom_key) > 0;

CREATE INDEX generators_names_by_hour ON generators (project_id, (id >> 37), custom_key, id)
    WHERE length(custom_key) > 0;
CREATE INDEX generators_names_by_second ON generators (project_id, (id >> 25), custom_key, id)
    WHERE length(custom_key) > 0;

CREATE INDEX executions_names_by_hour ON executions (project_id, (id >> 37), custom_key, id)
    WHERE length(custom_key) > 0;
CREATE INDEX executions_names_by_second ON executions (project_id, (id >> 25), custom_key, id)
    WHERE length(custom_key) > 0;

CREATE INDEX job_tags_names_by_hour ON job_tags (project_id, (id >> 37), tag, id)
    WHERE length(tag) > 0;
CREATE INDEX job_tags_names_by_second ON job_tags (project_id, (id >> 25), tag, id)
    WHERE length(tag) > 0;

CREATE INDEX generator_tags_names_by_hour ON generator_tags (project_id, (id >> 37), tag, id)
    WHERE length(tag) > 0;
CREATE INDEX generator_tags_names_by_second ON generator_tags (project_id, (id >> 25), tag, id)
    WHERE length(tag) > 0;

CREATE INDEX execution_tags_names_by_hour ON execution_tags (project_id, (id >> 37), tag, id)
    WHERE length(tag) > 0;
CREATE INDEX execution_tags_names_by_second ON execution_tags (project_id, (id >> 25), tag, id)
    WHERE length(tag) > 0;

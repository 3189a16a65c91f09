-- Times are Unix milliseconds. Ids grow with time and are unique within a project.
--
-- A primary key starts with the id, and every other index is partial, with a condition that only
-- its own query implies. So a planner with no statistics, as on a young or fast-growing table,
-- cannot answer a look-up by id from an index that merely starts with the project. The other way
-- round, lists order by `id + 0`, which their own indexes can give and a primary key cannot.

CREATE TABLE projects (
    id               BIGINT PRIMARY KEY,
    name             TEXT NOT NULL UNIQUE,
    plan             TEXT NOT NULL,
    custom_limit     BIGINT,
    is_operator      BIGINT NOT NULL,
    config           BYTEA NOT NULL,
    news             BYTEA NOT NULL,
    quota_used       BIGINT NOT NULL DEFAULT 0,
    quota_resets_at  BIGINT NOT NULL DEFAULT 0,
    last_id          BIGINT NOT NULL DEFAULT 0,
    policies_version BIGINT NOT NULL DEFAULT 0,
    due_at           BIGINT,
    chores_at        BIGINT
) /* keyed */ /* busy */;

CREATE TABLE api_keys (
    digest     TEXT PRIMARY KEY,
    project_id BIGINT NOT NULL REFERENCES projects (id),
    id         BIGINT NOT NULL,
    name       TEXT,
    prefix     TEXT NOT NULL,
    UNIQUE (project_id, id)
);

CREATE TABLE tag_policies (
    project_id BIGINT NOT NULL REFERENCES projects (id),
    tag        TEXT NOT NULL,
    id         BIGINT NOT NULL,
    policy     BYTEA NOT NULL,
    PRIMARY KEY (project_id, tag)
);

-- The body is last, so that SQLite reads the other columns without it.
CREATE TABLE jobs (
    id           BIGINT NOT NULL,
    project_id   BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    scheduled_at BIGINT NOT NULL,
    due_at       BIGINT NOT NULL,
    status       TEXT NOT NULL,
    expires_at   BIGINT,
    finished_at  BIGINT,
    attempts     BIGINT NOT NULL,
    spent        BIGINT NOT NULL,
    triggered_by TEXT NOT NULL,
    hold         TEXT NOT NULL,
    cancelling   BIGINT NOT NULL,
    generator_id BIGINT,
    lane_id      BIGINT NOT NULL,
    custom_key   TEXT,
    definition   BYTEA NOT NULL,
    body         BYTEA NOT NULL,
    PRIMARY KEY (id, project_id)
);
-- GET /jobs, with a status or with none.
CREATE INDEX jobs_by_status ON jobs (project_id, status, (id + 0))
    WHERE status IS NOT NULL;
-- GET /jobs?from=&to=
CREATE INDEX jobs_by_time ON jobs (project_id, status, scheduled_at, id)
    WHERE scheduled_at IS NOT NULL;
-- The unfinished jobs under a key, and GET /jobs?customKey=
CREATE INDEX jobs_by_key ON jobs (custom_key, project_id, status, (id + 0))
    WHERE custom_key IS NOT NULL;
-- GET /jobs?generatorId=
CREATE INDEX jobs_by_generator ON jobs (generator_id, project_id, (id + 0))
    WHERE generator_id IS NOT NULL;
-- Cancelling a generator.
CREATE INDEX jobs_unfinished_by_generator ON jobs (generator_id, project_id, finished_at)
    WHERE generator_id IS NOT NULL AND finished_at IS NULL;
-- Expiry.
CREATE INDEX jobs_expiring ON jobs (project_id, expires_at)
    WHERE expires_at IS NOT NULL AND finished_at IS NULL;
-- Retention.
CREATE INDEX jobs_finished ON jobs (project_id, status, finished_at) WHERE finished_at IS NOT NULL;

-- GET /jobs?tag=
CREATE TABLE job_tags (
    project_id BIGINT NOT NULL,
    tag        TEXT NOT NULL,
    id         BIGINT NOT NULL,
    PRIMARY KEY (project_id, tag, id)
) /* keyed */;

CREATE TABLE generators (
    id          BIGINT NOT NULL,
    project_id  BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    status      TEXT NOT NULL,
    finished_at BIGINT,
    pending_id  BIGINT,
    last_at     BIGINT NOT NULL,
    taken_out   TEXT NOT NULL,
    custom_key  TEXT,
    definition  BYTEA NOT NULL,
    body        BYTEA NOT NULL,
    PRIMARY KEY (id, project_id)
);
-- GET /generators
CREATE INDEX generators_by_status ON generators (project_id, status, (id + 0))
    WHERE status IS NOT NULL;
-- The generator under a key.
CREATE INDEX generators_by_key ON generators (custom_key, project_id, status, (id + 0))
    WHERE custom_key IS NOT NULL;
-- Retention.
CREATE INDEX generators_finished ON generators (project_id, finished_at)
    WHERE finished_at IS NOT NULL;

-- What each scope last declared. It outlives the jobs, so that one that has fired stays fired.
CREATE TABLE declarations (
    custom_key   TEXT NOT NULL,
    project_id   BIGINT NOT NULL,
    scope        TEXT NOT NULL,
    trigger_id   BIGINT NOT NULL,
    scheduled_at BIGINT NOT NULL,
    definition   BYTEA NOT NULL,
    PRIMARY KEY (custom_key, project_id)
);
-- POST /declare
CREATE INDEX declarations_by_scope ON declarations (scope, project_id) WHERE scope IS NOT NULL;

-- An unfinished job is in exactly one of `queue` and `running`.
CREATE TABLE queue (
    lane_id    BIGINT NOT NULL,
    project_id BIGINT NOT NULL,
    due_at     BIGINT NOT NULL,
    job_id     BIGINT NOT NULL,
    PRIMARY KEY (lane_id, project_id, due_at, job_id)
) /* keyed */;

CREATE TABLE lanes (
    id         BIGINT NOT NULL,
    project_id BIGINT NOT NULL,
    origin     TEXT NOT NULL,
    tag_list   TEXT NOT NULL,
    tries      TEXT NOT NULL,
    hold       TEXT NOT NULL,
    due_at     BIGINT NOT NULL,
    parked_on  TEXT NOT NULL,
    digest     TEXT NOT NULL,
    PRIMARY KEY (id, project_id)
) /* keyed */ /* busy */;
-- The lane that a job belongs in.
CREATE UNIQUE INDEX lanes_by_digest ON lanes (digest, project_id) WHERE digest IS NOT NULL;
-- The due lanes (parked_on = ''), and those that wait on a gate.
CREATE INDEX lanes_by_gate ON lanes (project_id, parked_on, due_at) WHERE parked_on IS NOT NULL;

CREATE TABLE gates (
    name         TEXT NOT NULL,
    project_id   BIGINT NOT NULL,
    oldest       BIGINT,
    due_at       BIGINT,
    reason       TEXT,
    last_start   BIGINT NOT NULL,
    last_count   BIGINT NOT NULL,
    keep_until   BIGINT NOT NULL,
    streak       TEXT NOT NULL,
    down_since   BIGINT,
    probe_at     BIGINT NOT NULL,
    probes       BIGINT NOT NULL,
    last_probe   BIGINT NOT NULL,
    recovered_at BIGINT NOT NULL,
    PRIMARY KEY (name, project_id)
) /* keyed */ /* busy */;
-- The gates to look at again.
CREATE INDEX gates_due ON gates (project_id, due_at) WHERE due_at IS NOT NULL;
-- Retention.
CREATE INDEX gates_idle ON gates (project_id, keep_until) WHERE oldest IS NULL;

CREATE TABLE running (
    job_id       BIGINT NOT NULL,
    project_id   BIGINT NOT NULL,
    id           BIGINT NOT NULL,
    node_id      BIGINT NOT NULL,
    origin       TEXT NOT NULL,
    tag_list     TEXT NOT NULL,
    hold         TEXT NOT NULL,
    once         BIGINT NOT NULL,
    timeout_ms   BIGINT NOT NULL,
    started_at   BIGINT NOT NULL,
    scheduled_at BIGINT NOT NULL,
    attempt      BIGINT NOT NULL,
    triggered_by TEXT NOT NULL,
    custom_key   TEXT,
    PRIMARY KEY (job_id, project_id)
) /* keyed */;

-- Attempts that have ended. `job_status` is a copy, kept up for the sake of its filter.
CREATE TABLE executions (
    id                 BIGINT NOT NULL,
    project_id         BIGINT NOT NULL,
    job_id             BIGINT NOT NULL,
    job_status         TEXT NOT NULL,
    status             TEXT NOT NULL,
    custom_key         TEXT,
    attempt            BIGINT NOT NULL,
    triggered_by       TEXT NOT NULL,
    scheduled_at       BIGINT NOT NULL,
    started_at         BIGINT NOT NULL,
    finished_at        BIGINT NOT NULL,
    duration_ms        BIGINT NOT NULL,
    timeout_ms         BIGINT NOT NULL,
    connect_timeout_ms BIGINT NOT NULL,
    dead_at            BIGINT,
    replayed_at        BIGINT,
    next_attempt_at    BIGINT,
    http_status        BIGINT,
    error_kind         TEXT,
    error_code         TEXT,
    error_message      TEXT,
    response_headers   BYTEA,
    response_body      BYTEA,
    PRIMARY KEY (id, project_id)
);
-- GET /executions, with either status or with none.
CREATE INDEX executions_by_status ON executions (project_id, job_status, status, (id + 0))
    WHERE job_status IS NOT NULL;
-- The rest serve the filter that they are named for.
CREATE INDEX executions_by_job ON executions (job_id, project_id, (id + 0))
    WHERE job_id IS NOT NULL;
CREATE INDEX executions_by_key ON executions (custom_key, project_id, (id + 0))
    WHERE custom_key IS NOT NULL;
CREATE INDEX executions_by_http_status ON executions (project_id, http_status, (id + 0))
    WHERE http_status IS NOT NULL;
CREATE INDEX executions_by_error_kind ON executions (project_id, error_kind, (id + 0))
    WHERE error_kind IS NOT NULL;
CREATE INDEX executions_dead ON executions (project_id, (id + 0))
    WHERE dead_at IS NOT NULL;

-- GET /executions?tag=
CREATE TABLE execution_tags (
    project_id BIGINT NOT NULL,
    tag        TEXT NOT NULL,
    id         BIGINT NOT NULL,
    PRIMARY KEY (project_id, tag, id)
) /* keyed */;

-- First replies, by idempotency key.
CREATE TABLE receipts (
    key         TEXT NOT NULL,
    project_id  BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL,
    fingerprint BYTEA NOT NULL,
    status      BIGINT NOT NULL,
    reply       BYTEA NOT NULL,
    PRIMARY KEY (key, project_id)
);
-- Retention.
CREATE INDEX receipts_by_age ON receipts (project_id, expires_at) WHERE expires_at IS NOT NULL;

-- Replays and cancels by filter.
CREATE TABLE sweeps (
    project_id BIGINT NOT NULL,
    id         BIGINT NOT NULL,
    action     TEXT NOT NULL,
    status     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at     BIGINT,
    count      BIGINT NOT NULL,
    done       BIGINT NOT NULL,
    position   TEXT,
    request    BYTEA NOT NULL,
    PRIMARY KEY (project_id, id)
);

-- Running totals, so that no page has to count history.
CREATE TABLE tallies (
    project_id BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    bucket     BIGINT NOT NULL,
    name       TEXT NOT NULL,
    count      BIGINT NOT NULL,
    PRIMARY KEY (project_id, kind, bucket, name)
) /* keyed */ /* busy */;

-- Each boot of a server is a node. It is alive while `beats` keeps changing.
CREATE TABLE nodes (
    id    BIGINT PRIMARY KEY,
    beats BIGINT NOT NULL
);

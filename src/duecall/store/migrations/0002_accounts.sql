-- The dashboard's users. Tokens are kept only as digests.

-- A user without a password can sign in only by a link.
CREATE TABLE users (
    id            BIGINT PRIMARY KEY,
    email         TEXT NOT NULL UNIQUE,
    password_hash TEXT
);

CREATE TABLE memberships (
    user_id    BIGINT NOT NULL REFERENCES users (id),
    project_id BIGINT NOT NULL REFERENCES projects (id),
    PRIMARY KEY (user_id, project_id)
) /* keyed */;

-- `project_id` is the project that was last chosen, if one was.
CREATE TABLE sessions (
    digest     TEXT PRIMARY KEY,
    user_id    BIGINT NOT NULL REFERENCES users (id),
    project_id BIGINT,
    expires_at BIGINT NOT NULL
) /* keyed */;

-- One-time links. One with a user signs that user in; one without creates the owner.
CREATE TABLE links (
    digest     TEXT PRIMARY KEY,
    user_id    BIGINT REFERENCES users (id),
    expires_at BIGINT NOT NULL
) /* keyed */;

-- Recent tries at a password, by who tried or whose it was.
CREATE TABLE sign_in_tries (
    digest     TEXT PRIMARY KEY,
    count      BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
) /* keyed */;

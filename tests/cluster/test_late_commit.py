"""A commit can end long after the connection that asked for it was cut."""

from urllib.parse import urlsplit

from tests.harness import eventually, from_now
from tests.harness.relay import Relay

_SLOW_FIRST_CLAIM = """
    CREATE SEQUENCE claims;
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF nextval('claims') = 1 THEN PERFORM pg_sleep(1.5); END IF;
      RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON running
      DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION dawdle();
"""
_SLEEPING = """
    SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()
"""


def test_a_job_is_sent_whose_claim_commits_after_the_node_has_reconnected(
    start_node, postgres_database, request, target
):
    with Relay(urlsplit(postgres_database).port) as relay:
        node = start_node(database=relay.before(postgres_database))
        sql = request.getfixturevalue("sql")
        sql.execute(_SLOW_FIRST_CLAIM)
        job_id = node.api().add(target.url(), from_now(0.3))
        eventually(lambda: sql.execute(_SLEEPING).fetchone(), "the claim's commit")
        relay.hang_up()

        target.first()
        with node.api() as api:
            api.wait_for(job_id, "completed")
        assert len(target.requests()) == 1

from datetime import timedelta

import pytest

from duecall import BadRequest, NotFound, RateLimit, item
from tests.harness import eventually


def test_dead_letters_are_found_and_replayed(client, api, target):
    url = target.script("/", 500, 500, 200)
    first, second = (client.schedule(url, tags="mail").trigger_id for _ in range(2))
    api.wait_for(first, "dead")
    api.wait_for(second, "dead")

    (letter,) = client.executions(job_id=first, dead_letter_only=True, http_status=500)
    assert client.execution(letter.id) == letter
    client.replay(first)
    api.wait_for(first, "completed")

    assert client.replay_matching(tag="mail", dry_run=True).sweep_id is None
    matched = client.replay_matching(tag="mail", since=timedelta(hours=-1))
    api.wait_for(second, "completed")
    eventually(lambda: client.sweep(matched.sweep_id).status == "finished")
    assert [(one.id, one.done) for one in client.sweeps()] == [(matched.sweep_id, 1)]
    assert len(target.requests()) == 4


def test_a_sweep_can_be_stopped(client, target):
    client.bulk(item(target.url(), at=timedelta(days=1), tags="old") for _ in range(5))
    matched = client.cancel_matching(tag="old", rate_per_second=0.01)
    client.stop_sweep(matched.sweep_id)
    assert (matched.count, client.sweep(matched.sweep_id).status) == (5, "stopped")


def test_the_retry_policy_is_patched(client):
    client.set_retry_policy(retry_max_attempts=9, retry_max_delay_seconds=timedelta(hours=1))
    assert client.set_retry_policy(retry_on="non_2xx").retry_max_delay_seconds == 3600
    client.set_retry_policy(retry_max_delay_seconds=None)

    policy = client.retry_policy()
    assert (policy.retry_max_attempts, policy.retry_on) == (9, "non_2xx")
    assert policy.retry_max_delay_seconds is None


@pytest.mark.parametrize("tag", ["plain", "tenant:*", "a/b@c", "..", "é"])
def test_tag_policies(client, tag):
    made = client.set_tag_policy(tag, rate_limit=RateLimit(5, 2), paused=True)
    assert (made.tag, made.rate_limit, made.paused) == (tag, RateLimit(5, 2), True)
    assert list(client.tag_policies()) == [client.tag_policy(tag)] == [made]

    client.delete_tag_policy(tag)
    with pytest.raises(NotFound):
        client.tag_policy(tag)


def test_outage_policy_and_alerts(client, target):
    client.set_outage_policy(timedelta(hours=6))
    client.set_alerts(target.url())
    assert (client.outage_policy().hold_seconds, client.alerts().url) == (21_600, target.url())
    assert client.set_outage_policy(None).hold_seconds is client.set_alerts(None).url is None


def test_usage_and_stats(client, target):
    client.schedule(target.url(), at=timedelta(hours=1))
    assert (client.usage().plan, client.usage().used) == ("flex", 1)
    assert client.stats(hours=1).jobs["registered"] == 1


def test_keys(connect, client, api):
    made = client.create_api_key("ci")
    assert made.id in [key.id for key in connect(api.url, made.key).api_keys()]
    client.revoke_api_key(made.id)
    assert made.id not in [key.id for key in client.api_keys()]


def test_an_id_cannot_name_another_path(client):
    with pytest.raises(NotFound):
        client.job("../keys?")
    with pytest.raises(BadRequest, match="An id or a tag is needed"):
        client.job("")

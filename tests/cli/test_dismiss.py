"""`duecall dismiss`, and the command that turns on the hold."""

import pytest

from tests.harness import Reply, eventually, ok


@pytest.fixture
def database_kind():
    return "sqlite"


def test_dead_letters_are_dismissed_by_id_or_by_filter(cli, api, target):
    def letters():
        return ok(api.get("/executions", params={"deadLetterOnly": "true"}))["executions"]

    target.script("/gone", Reply(404))
    for _ in range(3):
        api.add(target.url("/gone"), tags="old")
    eventually(lambda: len(letters()) == 3)
    cli("dismiss", letters()[0]["id"])
    assert len(letters()) == 2
    cli("dismiss", "--tag", "old", "--yes")
    assert letters() == []


def test_one_command_turns_on_the_hold_and_transient_retries(cli, api):
    cli("policy", "outage", "6h", "--retry-on", "transient")
    assert ok(api.get("/project/outage-policy"))["holdSeconds"] == 21_600
    assert ok(api.get("/project/retry-policy"))["retryOn"] == "transient"

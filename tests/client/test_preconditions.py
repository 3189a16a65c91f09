"""`if_unchanged` keeps a client from undoing someone else's change of a policy."""

import pytest

from duecall import Conflict, RateLimit
from duecall.testing import Kit


@pytest.fixture
def client():
    with Kit() as kit:
        yield kit.client


def test_the_retry_policy_changes_only_as_it_was_read(client):
    read = client.retry_policy()
    assert client.set_retry_policy(retry_max_attempts=7, if_unchanged=read).retry_max_attempts == 7
    with pytest.raises(Conflict):
        client.set_retry_policy(retry_max_attempts=9, if_unchanged=read)


def test_a_tag_policy_changes_and_goes_only_as_it_was_read(client):
    first = client.set_tag_policy("mail", rate_limit=RateLimit(1, 0.5), if_unchanged=None)
    second = client.set_tag_policy("mail", paused=True, if_unchanged=first)
    for stale in (None, first):
        with pytest.raises(Conflict):
            client.set_tag_policy("mail", paused=False, if_unchanged=stale)
    with pytest.raises(Conflict):
        client.delete_tag_policy("mail", if_unchanged=first)
    client.delete_tag_policy("mail", if_unchanged=second)
    assert list(client.tag_policies()) == []

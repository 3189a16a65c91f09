"""Attempts that were claimed ahead are not sent at a target that has just asked to wait."""

import pytest
from msgspec.structs import replace

from tests.harness.target import Reply
from tests.outbound.rig import attempt, claim


@pytest.mark.parametrize(("headers", "sent"), [({"Retry-After": "5"}, 1), ({}, 4)])
def test_a_retry_after_hands_back_the_rest_of_its_line(rig, target, headers, sent):
    url = target.script("/", Reply(429, headers))
    rig.start(claim(*[replace(attempt(url), origin="a") for _ in range(4)], most_open={"a": 1}))
    assert sum(not outcome.unsent for outcome in rig.gather(4)) == len(target.requests()) == sent

"""The text `null`, which an unset variable gives in JavaScript, is not a number."""

import pytest

from duecall.testing import Kit
from tests.harness import Api, refusal


@pytest.mark.parametrize("header", ["ttr-timeout", "ttr-max-runs"])
def test_null_does_not_pass_for_no_limit(header):
    with Kit() as kit, Api(kit.url, kit.api_key) as api:
        rule = {"ttr-url": "https://app.example/", "ttr-scheduled-at": "every(1 day)"}
        reply = api.post("/schedule", headers=rule | {header: "null"})
        refusal(reply, 400)
        assert header in reply.text

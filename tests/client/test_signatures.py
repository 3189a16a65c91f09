from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from duecall import InvalidSignature, verify

SECRET, OTHER = (f"whsec_{b64encode(seed * 32).decode()}" for seed in (b"a", b"b"))
NOW = datetime(2030, 1, 1, tzinfo=UTC)
SIGNED = {
    "Webhook-Id": "job-1",
    "Webhook-Timestamp": str(int(NOW.timestamp())),
    "Webhook-Signature": f"v2,abc {Webhook(SECRET).sign('job-1', NOW, '{}')}",
}


def test_what_the_server_signs_is_verified(client, target):
    old, new = client.create_signing_secret(), client.create_signing_secret()
    made = client.schedule(target.url(), body=b"\xff\x00 not text")

    request = target.first()
    for secret in (old.secret, new.secret):
        assert verify(request.body, dict(request.headers), secret) == made.trigger_id
    client.delete_signing_secret(old.id)
    assert [one.id for one in client.signing_secrets()] == [new.id]


def test_what_the_reference_library_signs_is_verified_by_any_one_secret():
    assert verify(b"{}", SIGNED, [OTHER, SECRET], now=NOW + timedelta(minutes=5)) == "job-1"


@pytest.mark.parametrize(
    "change",
    [
        {"body": b"{} "},
        {"secret": OTHER},
        {"secret": []},
        {"now": NOW + timedelta(seconds=301)},
        {"now": NOW - timedelta(seconds=301)},
        {"headers": {}},
        *({"headers": SIGNED | {name: value}} for name in SIGNED for value in ("", "1", "é", "x")),
    ],
)
def test_any_change_is_refused(change):
    with pytest.raises(InvalidSignature):
        verify(**{"body": b"{}", "headers": SIGNED, "secret": SECRET, "now": NOW} | change)


@pytest.mark.parametrize("secret", ["", "whsec_", "not base64!"])
def test_a_missing_secret_is_the_receivers_mistake(secret):
    with pytest.raises(ValueError, match="whsec_"):
        verify(b"{}", SIGNED, secret, now=NOW)

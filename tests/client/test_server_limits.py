"""`bulk` splits a list by the limits of the server that it calls."""

import pytest

import duecall
from duecall.testing import Kit


def items(count, body=""):
    return [duecall.item("https://app.example/", body=body) for _ in range(count)]


def test_it_splits_by_the_most_items():
    with Kit(max_items=500) as kit:
        assert kit.client.call_limits().max_items == 500
        assert kit.client.bulk(items(600)).summary["created"] == 600
        assert kit.client.bulk(items(600), batch_size=10_000).summary["created"] == 600


def test_it_splits_by_the_most_bytes_wherever_the_limit_falls():
    with Kit(max_bulk_bytes=1000) as kit:
        for length in range(0, 400, 3):
            changes = kit.client.bulk(items(9, "x" * length), dry_run=True)
            assert changes.summary["created"] == 9


def test_an_item_that_fits_no_call_is_refused_with_what_was_applied():
    with Kit(max_bulk_bytes=1000) as kit:
        with pytest.raises(duecall.PayloadTooLarge, match="The first 2 entries were applied"):
            kit.client.bulk([*items(2), *items(1, "x" * 1000)])
        assert len(list(kit.client.jobs())) == 2


def test_limits_that_were_lowered_are_read_again_after_a_refusal():
    with Kit() as kit:
        client, port = kit.client, int(kit.url.rpartition(":")[2])
        client.bulk(items(3))
    with Kit(max_items=2, port=port) as kit:
        client._api_key = kit.api_key
        with pytest.raises(duecall.PayloadTooLarge):
            client.bulk(items(3))
        assert client.bulk(items(3)).summary["created"] == 3
        client.close()

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from duecall import BadRequest, item, move, reference
from duecall.client.batches import MAX_BYTES, batches

LATER = datetime(2040, 1, 1, tzinfo=UTC)
URL = "http://127.0.0.1:1/never-due"


def numbered(count):
    return (item(URL, at=LATER + timedelta(hours=n), custom_key=f"k{n}") for n in range(count))


def test_an_empty_bulk_has_the_summary_of_the_servers_own_reply(client, api):
    assert client.bulk([]).summary == api.bulk()["summary"]


def test_bulk_takes_more_than_one_call_does(client):
    changes = client.bulk(numbered(10_001), dry_run=True)
    assert changes.summary["created"] == 10_001
    assert [one.custom_key for one in changes.results] == [f"k{n}" for n in range(10_001)]
    assert list(client.jobs()) == []


def test_bulk_applies_upserts_then_cancels_then_moves_across_batches(client):
    changes = client.bulk(
        numbered(3),
        cancels=[reference(custom_key="k0"), {"customKey": "absent"}],
        moves=[move(custom_key="k2", at=LATER - timedelta(days=1))],
        batch_size=2,
    )

    operations = [one.operation for one in changes.results]
    assert operations == [*["created"] * 3, "cancelled", "not_found", "updated"]
    assert [job.custom_key for job in client.jobs(status="registered", until=LATER)] == ["k2"]


def test_an_item_is_sent_just_as_schedule_sends_it(client, target):
    options = {"method": "PUT", "json": {"é": [1.5]}, "headers": {"x-a": ["1", "2"]}}
    client.schedule(target.url(), **options)
    client.bulk([item(target.url(), **options)])

    first, second = (
        (one.line, sorted(h for h in one.headers if not h[0].startswith("duecall-")), one.body)
        for one in target.wait_for(2)
    )
    assert first == second


def test_a_late_failure_says_what_was_applied_and_where_it_is(client):
    with pytest.raises(BadRequest, match=r"first 4 entries were applied.* upserts\[5\]\.url") as no:
        client.bulk([*numbered(5), item("ftp://nowhere")], batch_size=2)
    assert [problem.path for problem in no.value.problems] == ["upserts[5].url"]
    assert len(list(client.jobs())) == 4


def test_an_iterable_that_raises_is_noted_too(client):
    def broken():
        yield from numbered(3)
        raise KeyError("row")

    with pytest.raises(KeyError, match="first 2 entries were applied"):
        client.bulk(broken(), batch_size=2)


def test_declare(client):
    assert client.declare(numbered(2), scope="s").summary["created"] == 2
    assert client.declare(numbered(2), scope="s").summary["unchanged"] == 2
    assert client.declare([], scope="s", dry_run=True).summary["cancelled"] == 2
    assert len(list(client.jobs(status="registered"))) == 2


def test_lists_run_across_pages(client):
    client.bulk(numbered(250))
    keys = [f"k{n}" for n in reversed(range(250))]

    assert [job.custom_key for job in client.jobs()] == keys
    for limit in (0, 1, 100, 101, 999):
        assert [job.custom_key for job in client.jobs(limit=limit)] == keys[:limit]
    window = client.jobs(since=LATER + timedelta(hours=1), until=LATER + timedelta(hours=3))
    assert {job.custom_key for job in window} == {"k1", "k2"}


def test_a_misspelt_filter_never_widens_a_cancel(client):
    with pytest.raises(TypeError, match="tags"):
        client.cancel_matching(status="registered", tags="a")
    with pytest.raises(BadRequest):
        client.cancel_matching(tag=None)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([1, 9, MAX_BYTES // 3, MAX_BYTES - 1])), st.integers(1, 5))
def test_batches_keep_order_and_both_limits(lengths, size):
    zeros = memoryview(bytes(MAX_BYTES))
    made = list(batches(enumerate(Raw(zeros[:length]) for length in lengths), size))

    assert [label for batch in made for label, _ in batch] == list(range(len(lengths)))
    assert all(0 < len(batch) <= size for batch in made)
    assert all(sum(len(raw) + 1 for _, raw in batch) <= MAX_BYTES for batch in made)

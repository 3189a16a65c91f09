"""Refusals as data, and replies that hold what a reader does not know."""

import json

import msgspec
import pytest

from duecall.errors import BadRequest, DuecallError, NotFound
from duecall.shapes.replies import read_reply
from duecall.shapes.triggers import Changes, JobPage


def problems(response):
    return [(problem["path"], problem["code"]) for problem in response.json()["problems"]]


def test_each_bad_item_is_a_problem_with_its_path(api, item):
    upserts = [item("a"), item(retry={"maxAttempts": 0}), {}, item(titel="x"), item("a"), 7]
    response = api.post("/bulk", json={"upserts": upserts})
    assert problems(response) == [
        ("upserts[1].retry.maxAttempts", "invalid"),
        ("upserts[2].url", "required"),
        ("upserts[3].titel", "unknown"),
        ("upserts[4].customKey", "duplicate"),
        ("upserts[5]", "invalid"),
    ]


@pytest.mark.parametrize(
    ("given", "path", "header"),
    [
        ({"at": "someday"}, "scheduledAt", "ttr-scheduled-at"),
        ({"retry_max_attempts": 0}, "retry.maxAttempts", "ttr-retry-max-attempts"),
        ({"at": "2100-01-01", "expires_at": "2099-01-01"}, "expiresAt", "ttr-expires-at"),
    ],
)
def test_a_message_names_the_header_and_its_problem_the_field(api, url, given, path, header):
    response = api.try_schedule(url, **given)
    assert problems(response) == [(path, "invalid")]
    assert response.json()["message"] == f"{header}: {response.json()['problems'][0]['message']}"


def test_what_the_writer_refuses_has_problems_too(api, item):
    api.bulk(upserts=[item("a")])
    response = api.post("/declare", json={"items": [item("b"), item("a")]})
    assert problems(response) == [("items[1].customKey", "conflict")]
    response = api.post("/bulk", json={"moves": [{"customKey": "a", "scheduledAt": "someday"}]})
    assert problems(response) == [("moves[0].scheduledAt", "invalid")]


def test_a_refusal_is_the_same_after_packing_and_a_bare_message_still_reads():
    error = BadRequest.at("items[2].url", "no")
    again = DuecallError.unpack(*error.pack())
    assert (type(again), again.as_json()) == (BadRequest, error.as_json())
    assert again.problems[0].steps == ("items", 2, "url")
    bare = DuecallError.unpack(404, msgspec.msgpack.encode("Trigger not found"))
    assert (type(bare), bare.message, bare.problems) == (NotFound, "Trigger not found", [])


def test_a_newer_servers_fields_and_words_do_not_make_a_reply_unreadable(api, item):
    changes = api.bulk(upserts=[item(retry={"maxAttempts": 4})])
    changes["summary"]["merged"] = 1
    assert read_reply(json.dumps(changes).encode(), Changes).summary["merged"] == 1
    page = api.read("/jobs")
    page["jobs"][0]["retry"] |= {"strategy": "linear", "budget": 3}
    page["jobs"][0] |= {"status": "parked", "priority": 1}
    (job,) = read_reply(json.dumps(page).encode(), JobPage).jobs
    assert (job.status, job.retry.strategy, job.retry.max_attempts) == ("parked", "linear", 4)
    assert job.scheduled_at.year == 2100
    with pytest.raises(msgspec.DecodeError):
        read_reply(b'{"jobs": [{"id": 1}]}', JobPage)

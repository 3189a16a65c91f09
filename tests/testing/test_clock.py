from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import duecall
from duecall.testing import Kit, Reply

URL = "https://shop.test/hook"
START = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.fixture
def kit():
    with Kit(start=START) as kit:
        yield kit


def test_a_job_is_sent_at_its_very_millisecond(kit):
    job = kit.client.schedule(URL, at=timedelta(days=31), json={"user": 7}, headers={"X-A": "b"})
    assert kit.advance(days=31, milliseconds=-1) == []

    [request] = kit.advance(milliseconds=1)

    assert (request.method, request.url, request.body) == ("POST", URL, b'{"user":7}')
    assert (request.json, request.headers["x-A"]) == ({"user": 7}, "b")
    assert (request.attempt, request.job_id) == (1, job.trigger_id)
    assert request.time == kit.now == datetime(2030, 2, 1, tzinfo=UTC)
    assert kit.requests == [request]
    assert kit.client.job(job.trigger_id).status == "completed"


def test_a_request_keeps_repeated_headers_and_their_bytes(kit):
    kit.client.schedule(URL, headers={"X-A": ["1", "2"], "X-Name": "Zoë"})
    [request] = kit.advance()
    assert request.headers.getlist("X-A") == ["1", "2"]
    assert (b"x-name", "Zoë".encode()) in request.headers.raw


def test_jobs_retries_and_cron_interleave_in_order(kit):
    kit.on("*/once", "dns", 200)
    kit.client.schedule("https://a.test/tick", at="cron(* * * * *)")
    kit.client.schedule("https://b.test/once", at=timedelta(seconds=45))
    sent = kit.advance(timedelta(minutes=2))
    assert [(r.url[-4:], (r.time - START).seconds) for r in sent] == [
        ("once", 45),
        ("tick", 60),
        ("once", 75),
        ("tick", 120),
    ]


def test_nothing_is_sent_until_the_test_advances(kit):
    job = kit.client.schedule(URL)
    assert kit.client.job(job.trigger_id).status == "registered"
    assert [request.time for request in kit.advance()] == [START]


def test_the_clock_starts_at_the_present():
    before = datetime.now(UTC).replace(microsecond=0)
    with Kit() as kit:
        assert before <= kit.now <= datetime.now(UTC)


def test_advance_to_takes_any_zone_and_the_text_of_the_api(kit):
    kit.advance_to(datetime(2030, 1, 2, 1, tzinfo=ZoneInfo("Europe/Paris")))
    assert kit.now == START + timedelta(days=1)
    kit.advance_to("now | add 1 month")
    assert kit.now == datetime(2030, 2, 2, tzinfo=UTC)


def test_a_mistaken_move_is_refused(kit):
    with pytest.raises(ValueError, match="only jump"):
        kit.advance(seconds=-1)
    with pytest.raises(TypeError, match="seconds=30"):
        kit.advance(30)
    with pytest.raises(duecall.BadRequest, match="naive"):
        kit.advance_to(START.replace(tzinfo=None))
    assert kit.now == START


def test_a_jump_sends_nothing_and_leaves_the_job_late(kit):
    kit.client.schedule(URL, at=timedelta(hours=1))
    kit.jump(hours=5)
    assert kit.requests == []
    assert [request.time for request in kit.advance()] == [START + timedelta(hours=5)]


def test_a_restart_keeps_what_waits_and_interrupts_what_runs(kit):
    kit.on(URL, Reply(seconds=60), 200)
    running = kit.client.schedule(URL).trigger_id
    waiting = kit.client.schedule(URL, at=timedelta(hours=1)).trigger_id
    kit.advance(seconds=1)

    kit.restart()

    assert [request.job_id for request in kit.advance(hours=1)] == [running, waiting]
    codes = [execution.error_code for execution in kit.client.executions(job_id=running)]
    assert codes == [None, "ERR_INTERRUPTED"]

from datetime import timedelta
from typing import get_args

import pytest

from duecall import Retry
from duecall.shapes.executions import ErrorKind
from duecall.testing import Kit, Reply
from duecall.testing.script import matcher

URL = "https://shop.test/hook"


@pytest.fixture
def kit():
    with Kit() as kit:
        yield kit


def test_by_default_a_request_gets_a_200_and_never_leaves(kit, target):
    kit.client.schedule(target.url())
    assert len(kit.advance()) == 1
    assert [execution.http_status for execution in kit.client.executions()] == [200]
    assert target.requests() == []


def test_answers_come_in_turn_and_the_last_for_ever(kit):
    kit.on(URL, 500, Reply(503, headers={"X-Why": "busy"}, body="später"))
    kit.client.schedule(URL, retry=Retry())
    assert [request.attempt for request in kit.advance(hours=1)] == [1, 2, 3]
    last, *earlier = kit.client.executions()
    assert [execution.http_status for execution in earlier] == [503, 500]
    assert (last.response_headers, last.response_body) == ({"x-why": "busy"}, "später")


def test_the_latest_rule_that_matches_counts(kit):
    kit.on("https://shop.test/*", 404)
    kit.on(URL, 201)
    for url in (URL, f"{URL}s", "https://other.test/hook"):
        kit.client.schedule(url)
    kit.advance()
    assert {one.url: one.http_status for one in kit.client.executions()} == {
        URL: 201,
        f"{URL}s": 404,
        "https://other.test/hook": 200,
    }
    assert [request.url for request in kit.requests_to("*/hooks")] == [f"{URL}s"]


@pytest.mark.parametrize(
    ("pattern", "url", "matches"),
    [
        ("https://a.test/x", "https://a.test/x?id=1", True),
        ("https://a.test/x?id=1", "https://a.test/x?id=12", False),
        ("https://a.test/x?id=*", "https://a.test/x?id=12", True),
        ("HTTPS://A.test:443", "https://a.test/", True),
        ("https://a.test/é", "https://a.test/%C3%A9", True),
        ("https://a.test/x", "https://aXtest/x", False),
        ("https://*.test/x", "https://a.test/x", True),
        ("http://[::1]:8000/*", "http://[::1]:8000/x", True),
        ("*", "https://a.test/x", True),
    ],
)
def test_a_pattern(pattern, url, matches):
    assert matcher(pattern)(url) == matches


def test_each_failure_is_recorded_as_its_kind_and_timeouts_take_their_time(kit):
    for kind in get_args(ErrorKind):
        kit.on(f"{URL}/{kind}", kind)
        kit.client.schedule(f"{URL}/{kind}", retry=Retry("none"))
    kit.advance(minutes=5)
    took = {one.error_kind: one.finished_at - one.started_at for one in kit.client.executions()}
    assert took == dict.fromkeys(get_args(ErrorKind), timedelta()) | {
        "connect_timeout": timedelta(seconds=10),
        "timeout": timedelta(seconds=300),
    }


@pytest.mark.parametrize(("seconds", "status"), [(19, "completed"), (21, "retrying")])
def test_a_slow_reply_keeps_the_job_running_up_to_the_timeout(kit, seconds, status):
    kit.client.set_tag_policy("slow", request_timeout_seconds=20)
    kit.on(URL, Reply(seconds=seconds))
    job = kit.client.schedule(URL, tags="slow").trigger_id
    kit.advance(seconds=18)
    assert kit.client.job(job).status == "running"
    kit.advance(seconds=2)
    assert kit.client.job(job).status == status


def test_a_function_sees_the_request_and_may_call_the_api(kit):
    def follow_up(request):
        if request.json["left"]:
            kit.client.schedule(URL, at=timedelta(days=1), json={"left": request.json["left"] - 1})

    kit.on(URL, follow_up)
    start = kit.now
    kit.client.schedule(URL, json={"left": 2})
    assert [(request.time - start).days for request in kit.advance(days=9)] == [0, 1, 2]


def test_what_a_function_raises_reaches_the_test_and_loses_no_other_request(kit):
    kit.on(URL, lambda request: kit.advance(), 200)
    for _ in range(2):
        kit.client.schedule(URL)
    with pytest.raises(RuntimeError, match="advancing already"):
        kit.advance()
    kit.advance()
    assert sorted(execution.http_status for execution in kit.client.executions()) == [200, 500]


def test_a_mistaken_script_is_refused(kit):
    with pytest.raises(ValueError, match="connection_refused"):
        kit.on(URL, "refused")
    with pytest.raises(ValueError, match="200 to 999"):
        kit.on(URL, 20)
    with pytest.raises(ValueError, match="absolute"):
        kit.on("/hook", 200)
    with pytest.raises(TypeError, match="at least one"):
        kit.on(URL)


def test_passing_through_really_sends(kit, target, refusing_url):
    kit.pass_through("http://127.0.0.1:*")
    kit.client.schedule(target.script("/a", 500, 200), body=b"\x00\xff", retry=Retry())
    refused = kit.client.schedule(refusing_url, retry=Retry("none")).trigger_id
    kit.advance(minutes=1)
    assert [request.body for request in target.requests()] == [b"\x00\xff"] * 2
    assert len(kit.requests_to(target.url("/a"))) == 2
    assert [one.error_code for one in kit.client.executions(job_id=refused)] == ["ECONNREFUSED"]

"""`duecall dev --clock manual`, driven as a test in another language would drive it."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tests.harness import eventually

COMMAND = [sys.executable, "-m", "duecall", "dev", "--port", "0"]


@contextmanager
def started(*options, **variables):
    """Yields the process, its first line, and an HTTP client that has its key."""
    command, pipe = [*COMMAND, "--clock", "manual", *options], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | variables) as process:
        try:
            line = json.loads(process.stdout.readline())
            with httpx.Client(
                base_url=line["url"], headers={"ttr-api-key": line["apiKey"]}
            ) as http:
                yield process, line, http
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def http():
    with started("--start", "2030-01-01") as (_, _, http):
        yield http


@pytest.fixture
def database_kind():
    return "sqlite"


def post(http, path, **body):
    reply = http.post(path, json=body).raise_for_status()
    return reply.json() if reply.content else None


def test_advancing_answers_with_what_was_sent_and_sends_nothing(http, target):
    post(http, "/dev/advance", to="2031-01-01")
    item = {"url": target.url(), "bodyBase64": "Yf8=", "headers": {"X-Two": ["a", "b"]}}
    job = post(http, "/triggers", scheduledAt="now | add 31d", **item)

    assert post(http, "/dev/advance", by="30d 23h") == {
        "now": "2031-01-31T23:00:00.000Z",
        "requests": [],
    }
    [sent] = post(http, "/dev/advance", by="1 month")["requests"]

    assert sent.pop("headers")["x-two"] == "a, b"
    assert sent == {
        "method": "POST",
        "url": target.url(),
        "body": "a\ufffd",
        "bodyBase64": "Yf8=",
        "time": "2031-02-01T00:00:00.000Z",
        "attempt": 1,
        "jobId": job["triggerId"],
    }
    assert not target.requests()


def test_targets_answer_as_scripted(http):
    busy = {"status": 503, "headers": {"Retry-After": "600"}}
    post(http, "/dev/on", url="https://app.example/*", answers=["dns", busy, 200])
    post(http, "/triggers", url="https://app.example/invoice", retry={"maxAttempts": 5})

    sent = post(http, "/dev/advance", by="1h")["requests"]

    assert [request["time"][14:19] for request in sent] == ["00:00", "00:30", "10:30"]


def test_a_target_that_is_passed_through_may_call_the_api_but_not_advance(http):
    statuses = []

    class Application(BaseHTTPRequestHandler):
        def do_POST(self):
            statuses.append(http.post("/triggers", json={"url": "https://a.example/"}).status_code)
            statuses.append(http.post("/dev/advance").status_code)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Application) as application:
        url = f"http://127.0.0.1:{application.server_port}/"
        threading.Thread(target=application.handle_request, daemon=True).start()
        post(http, "/dev/pass-through", url=url)
        post(http, "/triggers", url=url)
        sent = post(http, "/dev/advance")["requests"]

    assert statuses == [200, 409]
    assert [request["url"] for request in sent] == [url, "https://a.example/"]


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("advance", {"by": "31"}, "by: '31' has no unit"),
        ("advance", {"by": 31}, "by: 31 is not text"),
        ("advance", {"by": "-1d"}, "is before the clock's time"),
        ("advance", {"by": "99999 years"}, "by: "),
        ("advance", {"to": "2020-01-01"}, "to: 2020-01-01T00:00:00.000Z is before"),
        ("advance", {"to": ""}, "to: "),
        ("advance", {"by": "1d", "to": "2040-01-01"}, "not both"),
        ("advance", {"days": 1}, "'days' is not a known field"),
        ("on", {"url": "*", "answers": []}, "answers: give at least one"),
        ("on", {"url": "*", "answers": ["refused"]}, "connection_refused"),
        ("pass-through", {"url": "app"}, "url: 'app'"),
    ],
)
def test_a_bad_call_is_refused_and_leaves_the_clock_alone(http, path, body, said):
    before = post(http, "/dev/advance")["now"]
    reply = http.post(f"/dev/{path}", json=body)
    assert (reply.status_code, post(http, "/dev/advance")["now"]) == (400, before)
    assert said in reply.json()["message"]


def test_the_routes_need_the_key(http):
    assert http.post("/dev/advance", headers={"ttr-api-key": "ttr_other"}).status_code == 401


def test_serve_has_no_such_route(api):
    assert api.post("/dev/advance", json={"by": "1d"}).status_code == 404


@pytest.mark.parametrize("stop", ["signal", "stdin"])
def test_it_stops_cleanly_and_leaves_no_database(tmp_path, stop):
    variables = {"TMPDIR": str(tmp_path), "DUECALL_DATABASE": str(tmp_path / "live.db")}
    options = ["--until-stdin-closes"] if stop == "stdin" else []
    with started("--start", "2030-06-01T09:00+02:00", *options, **variables) as (process, line, _):
        assert line["now"] == "2030-06-01T07:00:00.000Z"
        assert list(tmp_path.glob("*/duecall.db"))
        process.stdin.close() if stop == "stdin" else process.terminate()
        assert process.wait(20) == 0
    assert list(tmp_path.iterdir()) == []


def test_it_stops_in_the_middle_of_a_long_advance():
    with ThreadPoolExecutor() as pool, started() as (process, _, http):
        post(http, "/triggers", url="https://app.example/", scheduledAt="cron(* * * * *)")
        pool.submit(http.post, "/dev/advance", json={"by": "100y"})
        eventually(lambda: http.get("/executions").json()["executions"], "the advance to begin")
        process.terminate()
        try:
            assert process.wait(20) == 0
        finally:
            process.kill()


def test_a_start_needs_the_manual_clock():
    done = subprocess.run([*COMMAND, "--start", "2030-01-01"], capture_output=True, text=True)
    assert (done.returncode, "need --clock manual" in done.stderr) == (2, True)

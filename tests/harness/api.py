"""A caller of the HTTP API that shares no code with the server or its client."""

import http.client
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx

from tests.harness.waiting import PATIENCE, eventually

TAGS = {
    400: "BadRequest",
    401: "Unauthorized",
    402: "QuotaExceeded",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    409: "Conflict",
    410: "Gone",
    413: "PayloadTooLarge",
    503: "Unavailable",
}


def ok(response):
    """The JSON of a reply that must be a success."""
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def refusal(response, status):
    """The message of a reply that must be an error with this status."""
    assert response.status_code == status, f"{response.status_code} {response.text}"
    error = response.json()
    assert error.keys() - {"resetsAt" if status == 402 else None} == {"_tag", "message", "problems"}
    assert error["_tag"] == TAGS[status]
    return error["message"]


def instant(text):
    """An instant of the API as seconds since the epoch, to compare with `time.time()`."""
    return datetime.fromisoformat(text).timestamp()


def from_now(seconds):
    """The instant that many seconds from now, written as the API writes it."""
    moment = datetime.now(UTC) + timedelta(seconds=seconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def at_once(count, call):
    """The results of `call(0)`, `call(1)` and so on, each made from a thread of its own."""
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(call, range(count)))


def _ttr_headers(values):
    return [
        (f"ttr-{name.replace('_', '-')}", value if isinstance(value, bytes) else _text(value))
        for name, value in values.items()
        if value is not None
    ]


def _text(value):
    return (str(value).lower() if isinstance(value, bool) else str(value)).encode()


class Api(httpx.Client):
    """An `httpx.Client` that sends a project's key, with shorthands for the common calls.

    `try_schedule` and `cancel` return the response. The other shorthands insist on a success and
    return its JSON.
    """

    def __init__(self, url, key, project=None):
        super().__init__(
            base_url=url,
            headers={"ttr-api-key": key} if key else {},
            timeout=PATIENCE,
            trust_env=False,
            verify=False,  # The server speaks plain HTTP, and loading the CAs is slow.
        )
        # /schedule would forward these.
        for name in ("accept", "accept-encoding", "connection", "user-agent"):
            del self.headers[name]
        self.url, self.key, self.project = url, key, project

    def send_bytes(self, request):
        """The response to a request that httpx would correct or refuse to send."""
        with socket.create_connection((self.base_url.host, self.base_url.port), PATIENCE) as wire:
            wire.sendall(request)
            with http.client.HTTPResponse(wire) as reply:
                reply.begin()
                return httpx.Response(
                    reply.status, headers=reply.getheaders(), content=reply.read()
                )

    def try_schedule(self, url, at=None, *, method="POST", body=None, headers=(), **ttr):
        """Other keywords become headers: `custom_key="a"` is `ttr-custom-key: a`."""
        own = _ttr_headers({"url": url, "scheduled_at": at, **ttr})
        theirs = headers.items() if isinstance(headers, dict) else headers
        return self.request(method, "/schedule", content=body, headers=[*own, *theirs])

    def schedule(self, url, at=None, **options):
        return ok(self.try_schedule(url, at, **options))

    def add(self, url, at=None, **options):
        """Schedules a trigger and returns its id."""
        return self.schedule(url, at, **options)["triggerId"]

    def cancel(self, trigger_id=None, **ttr):
        return self.delete("/cancel", headers=_ttr_headers({"trigger_id": trigger_id, **ttr}))

    def bulk(self, **body):
        return ok(self.post("/bulk", json=body))

    def declare(self, items, **body):
        return ok(self.post("/declare", json={"items": items, **body}))

    def set_tag_policy(self, tag, **fields):
        return ok(self.put(f"/tag-policies/{tag}", json=fields))

    def set_retry_policy(self, **fields):
        return ok(self.put("/project/retry-policy", json=fields))

    def read(self, path, **query):
        return ok(self.get(path, params=query or None))

    def job(self, job_id):
        return self.read(f"/jobs/{job_id}")

    def jobs(self, **query):
        return self.read("/jobs", **query)["jobs"]

    def generator(self, generator_id):
        return self.read(f"/generators/{generator_id}")

    def generators(self, **query):
        return self.read("/generators", **query)["generators"]

    def executions(self, **query):
        return self.read("/executions", **query)["executions"]

    def attempts(self, job_id):
        """A job's executions, oldest first."""
        return self.read(f"/jobs/{job_id}/executions")["executions"][::-1]

    def wait_for(self, job_id, status, **fields):
        """Returns the job once it has this status, and these values in its other fields."""

        def arrived():
            job = self.job(job_id)
            assert {name: job[name] for name in ("status", *fields)} == {"status": status, **fields}
            return job

        return eventually(arrived, f"job {job_id} to be {status}")

    def cancel_everything(self):
        """Leaves nothing that would go on firing once a test is over."""
        for waiting in (
            lambda: self.generators(status="active", limit=1000),
            lambda: self.jobs(status="registered", limit=1000),
            lambda: self.jobs(status="retrying", limit=1000),
        ):
            if cancels := [{"triggerId": trigger["id"]} for trigger in waiting()]:
                self.bulk(cancels=cancels)

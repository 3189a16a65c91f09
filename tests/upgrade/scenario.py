"""What is done with a recorded database, both by the release that wrote it and by today's code."""

import httpx

from tests.harness import ok

EMAIL, PASSWORD = "owner@example.com", "correct horse battery"

_DECLARED = [
    {"customKey": "fired", "url": "https://one.example/declared/fired"},
    {"customKey": "later", "url": "https://one.example/declared", "scheduledAt": "now | add 5h"},
    {"customKey": "rule", "url": "https://one.example/declared", "scheduledAt": "cron(@daily)"},
]


def script_targets(kit):
    kit.on("*", 200)
    kit.on("*/gone", 404)


def repeated_calls(api):
    """Makes calls that change nothing the second time, and returns their replies."""
    url, once = "https://one.example/once", {"ttr-idempotency-key": "bulk"}
    upserts = [{"url": url, "scheduledAt": "now | add 3h"}]
    return [
        api.schedule(url, "now | add 2h", body="once", idempotency_key="schedule"),
        ok(api.post("/bulk", json={"upserts": upserts}, headers=once)),
        api.declare(_DECLARED, scope="service"),
    ]


def sign_in(url):
    """Returns the token of a new session."""
    form = {"email": EMAIL, "password": PASSWORD}
    return httpx.post(f"{url}/ui/sign-in", data=form, trust_env=False).cookies["duecall_session"]


def sent_in_two_days(kit):
    """Lists the requests, but for alerts, and when each was scheduled."""
    return sorted(
        [r.method, r.url, r.headers["duecall-scheduled-at"], r.body.hex()]
        + [name for name in ("authorization", "webhook-signature") if name in r.headers]
        for r in kit.advance(days=2)
        if "alerts.example" not in r.url
    )

"""Proof that the checks of order, refusals, intervals, callbacks and alerts can fail."""

import pytest

from tests.chaos.clocks import FakeClock
from tests.chaos.feature_verdict import Arrival, Job, judge_features

A, B = Job("a", 1, "completed", 0), Job("b", 1, "completed", 1000)


def sent(job, attempt=1, at=0):
    return Arrival("", job.id, attempt, at, job.scheduled_at)


def callback(job, own_id=None):
    body = {"type": f"job.{job.status}", "job": {"id": job.id}}
    return Arrival("callback", own_id or f"of {job.id}", body=body)


@pytest.mark.parametrize(
    ("tag", "jobs", "arrivals", "breach"),
    [
        ("ordered:1", [A, B], [sent(A), sent(A, 2), sent(B)], None),
        ("ordered:1", [A, B], [sent(A, 2), sent(B), sent(A)], None),
        ("ordered:1", [A, B], [sent(A), sent(B), sent(A, 2)], "out_of_order"),
        ("ordered:1", [A, B], [sent(A)], "other_jobs_sent"),
        ("ordered:1", [A], [sent(A), callback(A)], None),
        ("ordered:1", [A], [sent(A), callback(A, "another")], "not_one_callback"),
        ("ordered:1", [A._replace(status="expired")], [sent(A)], "ended_otherwise"),
        ("refused:1", [A], [sent(A), sent(A, 2, at=1)], None),
        ("refused:1", [A], [sent(A), sent(A, 2, at=0.9)], "retried_too_soon"),
        ("interval:1", [A, B], [sent(A), sent(B)], None),
        (
            "interval:1",
            [A, A._replace(id="b")],
            [sent(A), sent(A._replace(id="b"))],
            "off_its_interval",
        ),
        ("dead:1", [A._replace(status="dead")], [sent(A)], "no_alert"),
    ],
)
def test_each_breach_is_named(tag, jobs, arrivals, breach):
    arrivals = [one._replace(kind=one.kind or tag) for one in [*arrivals, *map(callback, jobs)]]
    expected = {tag: ["dead" if tag == "dead:1" else "completed"] * len(jobs)}
    with FakeClock() as clock:
        breaches = judge_features(expected, {tag: jobs}, arrivals, set(), clock)
    assert list(breaches) == ([breach] if breach else [])

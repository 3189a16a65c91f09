"""What the triggers of `Features` were promised, held against what arrived."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

MAX_RUNS = 3
RETRY_AFTER_SECONDS = 1


class Job(NamedTuple):
    """A job as the database has it when the run is over."""

    id: str
    project: int
    status: str
    scheduled_at: int


class Arrival(NamedTuple):
    """A request. `kind` is its job's tag, or "callback" or "alert"; `at` is real time."""

    kind: str
    job_id: str
    attempt: int = 1
    at: float = 0
    scheduled_at: int = 0
    body: dict | None = None


def judge_features(expected, jobs, arrivals, in_flight, clock):
    """Returns the tags that went wrong, under the name of each breach.

    `expected` has each tag's final statuses, and `jobs` its stored jobs in their order.
    """
    by_kind, breaches = defaultdict(list), defaultdict(list)
    for arrival in arrivals:
        by_kind[arrival.kind].append(arrival)
    callbacks = defaultdict(dict)
    for arrival in by_kind["callback"]:
        if arrival.body:
            callbacks[arrival.body["job"]["id"]][arrival.job_id] = arrival.body["type"]
    for tag, statuses in expected.items():
        own, sent = jobs.get(tag, []), by_kind[tag]
        holds = {
            "ended_otherwise": [job.status for job in own] == statuses,
            "other_jobs_sent": {(one.job_id, one.scheduled_at) for one in sent}
            == {(job.id, job.scheduled_at) for job in own},
            "not_one_callback": all(
                list(callbacks[job.id].values()) == [f"job.{job.status}"] for job in own
            ),
            "out_of_order": not tag.startswith("ordered:") or _is_in_order(own, sent),
            "retried_too_soon": not tag.startswith("refused:") or _waited(sent, in_flight, clock),
            "off_its_interval": not tag.startswith("interval:")
            or all(b.scheduled_at - a.scheduled_at == 1000 for a, b in pairwise(own)),
        }
        for name in (name for name, held in holds.items() if not held):
            breaches[name].append(tag)
    if unalerted := _unalerted(jobs, {one.job_id for one in by_kind["alert"]}):
        breaches["no_alert"] = unalerted
    return dict(breaches)


def _is_in_order(jobs, sent):
    """Says whether no job arrived after a later one, but for attempts that had been rescued."""
    places, latest, attempts = {job.id: n for n, job in enumerate(jobs)}, 0, defaultdict(int)
    for arrival in sent:
        if arrival.attempt >= attempts[arrival.job_id]:
            if (place := places.get(arrival.job_id, latest)) < latest:
                return False
            latest, attempts[arrival.job_id] = place, arrival.attempt
    return True


def _waited(sent, in_flight, clock):
    """Says whether the retry kept to `Retry-After`. A fault may have lost the first response."""
    if len(sent) < 2:
        return False
    first, second = sent[:2]
    if first.job_id in in_flight or second.attempt == first.attempt:
        return True
    return second.at - first.at >= RETRY_AFTER_SECONDS or clock.stepped_between(first.at, second.at)


def _unalerted(jobs, arrived):
    """Returns the projects that have a dead job, and no alert that has arrived or is on its way.

    After a fault, an alert can have to wait a minute for its next turn.
    """
    dead = {job.project for some in jobs.values() for job in some if job.status == "dead"}
    alerts = jobs.get("#alert", [])
    good = [one for one in alerts if one.id in arrived or one.status in ("registered", "retrying")]
    return sorted(dead - {alert.project for alert in good})

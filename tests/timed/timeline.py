"""The words that the tests on a moved clock share. No `.test` URL here is really called."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from duecall import item

START = datetime(2030, 1, 1, tzinfo=UTC)
ORIGIN = "https://shop.test"
URL = f"{ORIGIN}/hook"
ELSEWHERE = "https://other.test/hook"
ALERTS = "https://chat.test/alerts"
MINUTE, HOUR, DAY = 60, 3600, 86_400


def at(seconds):
    return START + timedelta(seconds=seconds)


def times(requests):
    """In seconds since `START`."""
    return [(request.time - START).total_seconds() for request in requests]


def gaps(requests):
    return [(after.time - before.time).total_seconds() for before, after in pairwise(requests)]


def job_ids(requests):
    return [request.job_id for request in requests]


def add(client, count=1, url=URL, **options):
    """Schedules that many jobs alike, and returns their ids."""
    return [made.trigger_id for made in client.bulk([item(url, **options)] * count).results]


def statuses(client, **filters):
    return Counter(job.status for job in client.jobs(**filters))


def take_down(kit, answer="connection_refused", hold=6 * HOUR, **options):
    """Opens a hold on `ORIGIN` with five jobs, and returns their ids."""
    kit.client.set_outage_policy(hold)
    kit.on(f"{ORIGIN}/*", answer)
    ids = add(kit.client, 5, **options)
    kit.advance()
    return ids


def bring_back(kit):
    """Returns a list that fills with the requests that `ORIGIN` accepts from now on."""
    accepted = []
    kit.on(f"{ORIGIN}/*", accepted.append)
    return accepted


def is_down(client):
    return [outage.origin for outage in client.stats().outages] == [ORIGIN]

"""Every filter and pair of filters, against going through all the rows."""

from itertools import combinations
from random import Random
from typing import get_args

import pytest
from msgspec import UNSET
from msgspec.structs import asdict, replace

from duecall.domain.ids import public_id
from duecall.shapes.base import Instant
from duecall.shapes.executions import ExecutionStatus
from duecall.shapes.policies import Retry
from duecall.shapes.queries import ExecutionFilter, GeneratorFilter, JobFilter, Paging
from duecall.shapes.triggers import GeneratorStatus, JobStatus
from duecall.store import commands as c
from duecall.store.reads.executions import get_execution, list_executions
from duecall.store.reads.generators import get_generator, list_generators
from duecall.store.reads.jobs import get_job, list_jobs
from duecall.store.search import filters
from tests.store.consistency import read_tables
from tests.store.rig import REFUSED, START, TIMED_OUT, Rig

SHARED_FILTERS = {
    "custom_key": ["k1", "unknown"],
    "tag": ["a", "unknown"],
    "from_": [Instant.at(START + 3000).text],
    "to": [Instant.at(START + 9000).text],
}


def make_history(rig, random):
    for _ in range(14):
        for _ in range(5):
            rig.schedule(
                scheduled_at=random.choice(
                    ("now", "now", "now", "now | add 2s", "now | add -1h", "cron(*/2 * * * * *)")
                ),
                custom_key=random.choice(("k1", "k2", None)),
                tags=random.sample("abc", random.randrange(3)),
                retry=Retry("fixed", 3, random.choice((1, 60)), retry_on="non_2xx"),
                expires_at=random.choice((None, None, "scheduled | add 5s")),
            )
        rig.step(c.Cancel(c.Named("k2", 0)), c.RunAgain(random.choice(rig.sent).job_id, "replay"))
        for attempt in rig.sent[:]:
            if random.random() < 0.7:
                rig.end(random.choice((200, 500, 500, REFUSED, TIMED_OUT)), [attempt])
        rig.settle(1000)


def read_everything(rig):
    """Each row read singly, newest first. A neighbour has the same ids, keys and tags."""
    neighbour = Rig(rig.node, "neighbour")
    for seed, project in enumerate((neighbour, rig)):
        rig.clock.ms = START
        make_history(project, Random(seed))
    tables = read_tables(rig.db, rig.project_id)

    def read(get, rows):
        ids = sorted((row.id for row in rows), reverse=True)
        with rig.ledger() as ledger:
            return [get(ledger, public_id(rig.project_id, number)) for number in ids]

    executions = read(get_execution, tables.executions + tables.running)
    return read(get_job, tables.jobs), executions, read(get_generator, tables.generators)


def singles_and_pairs(values):
    singles = [{name: value} for name, some in values.items() for value in some]
    return [{}, *singles, *(a | b for a, b in combinations(singles, 2) if a.keys() != b.keys())]


def matches(wanted, facts):
    def holds(name, value):
        if name in ("from_", "to"):
            return (facts["time"].text >= value) == (name == "from_")
        return value in facts["tags"] if name == "tag" else facts[name] == value

    return all(holds(*pair) for pair in wanted.items())


def check_pages(ledger, list_them, wanted, expected):
    def read(**paging):
        page = list_them(ledger, wanted, Paging(**paging))
        return getattr(page, page.__struct_fields__[0]), page.next_cursor

    limit = len(expected) // 3 + 1
    found, cursor = read(limit=limit)
    if cursor:
        assert read(limit=2, offset=1, cursor=cursor)[0] == expected[limit + 1 : limit + 3], wanted
        assert read(limit=2, offset=limit)[0] == expected[limit : limit + 2], wanted
    while cursor:
        more, cursor = read(limit=limit, cursor=cursor)
        assert more, wanted
        found += more
    assert found == expected, wanted


def check_jobs(ledger, jobs, generators):
    assert {job.status for job in jobs} == set(get_args(JobStatus))
    values = SHARED_FILTERS | {
        "status": get_args(JobStatus),
        "id": [jobs[len(jobs) // 2].id, "not an id"],
        "generator_id": [[g for g in generators if g.status == "active"][-1].id],
    }
    for wanted in singles_and_pairs(values):
        expected = [j for j in jobs if matches(wanted, asdict(j) | {"time": j.scheduled_at})]
        if wanted.keys() & {"from_", "to"}:
            expected.sort(key=lambda job: job.scheduled_at, reverse=True)
        check_pages(ledger, list_jobs, JobFilter(**wanted), expected)
        check_walk(ledger, filters.jobs(ledger.project.id, JobFilter(**wanted), 0), expected)


def check_walk(ledger, search, expected):
    """Sweeps meet the same rows, from the other end."""
    found, position = search.walk(ledger.db, None, 20)
    while position:
        more, position = search.walk(ledger.db, position, 20)
        found += more
    assert [public_id(ledger.project.id, n) for n in found[::-1]] == [row.id for row in expected]
    assert search.count(ledger.db) == len(expected)


def check_executions(ledger, executions, jobs):
    by_id = {job.id: job for job in jobs}
    values = SHARED_FILTERS | {
        "job_id": [max(jobs, key=lambda job: job.attempts).id, executions[0].job_id],
        "job_status": get_args(JobStatus),
        "execution_status": get_args(ExecutionStatus),
        "http_status": [200, 500],
        "error_kind": ["timeout"],
        "dead_letter_only": [True],
    }
    facts = [
        asdict(e)
        | {"time": e.started_at, "execution_status": e.status, "dead_letter_only": e.is_dead_letter}
        | {"tags": by_id[e.job_id].tags, "job_status": by_id[e.job_id].status}
        for e in executions
    ]
    for wanted in singles_and_pairs(values):
        expected = [e for e, known in zip(executions, facts, strict=True) if matches(wanted, known)]
        check_pages(ledger, list_executions, ExecutionFilter(**wanted), expected)


@pytest.mark.parametrize("rare", [0, 20, 10_000])
def test_lists_hold_exactly_what_their_filters_match(rig, monkeypatch, rare):
    monkeypatch.setattr("duecall.store.search.filters.RARE", rare)
    monkeypatch.setattr("duecall.store.search.index_walk._FIRST_DEPTH", 1)
    jobs, executions, generators = read_everything(rig)
    jobs, generators = ([replace(t, body=UNSET) for t in some] for some in (jobs, generators))
    with rig.ledger() as ledger:
        check_jobs(ledger, jobs, generators)
        check_executions(ledger, executions, jobs)
        values = {"status": get_args(GeneratorStatus), "custom_key": ["k1", "k2", "unknown"]}
        for wanted in singles_and_pairs(values):
            expected = [g for g in generators if matches(wanted, asdict(g))]
            check_pages(ledger, list_generators, GeneratorFilter(**wanted), expected)

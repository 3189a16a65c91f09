"""Ordered tags: only the first unfinished job of each may start.

Such a tag's gate lets one attempt through at a time, and a lane's first job is usually the tag's
first too. When it is not, as when an earlier job waits to be retried, the lane's jobs are put
`behind`, in a lane that nothing looks at. `Jobs.flush` brings each back when it has become first.

All tags order their jobs by the same two values, so jobs with several cannot wait for each other.
"""

from collections.abc import Mapping, Sequence

from duecall.domain.admission import ROUND
from duecall.domain.lane import Lane, QueueEntry
from duecall.store.ledger import Ledger

_PLACES_AT_ONCE = 500


def follow_policy(ledger: Ledger, name: str, *, was_ordered: bool) -> None:
    """Begins or ends the order of a tag or pattern, if the change to its policy calls for that."""
    config, is_ordered = ledger.project.config, bool(ledger.policies.ordered([name]))
    if is_ordered and not was_ordered:
        ledger.jobs.order.add_tags(name)
        config.unordering = dict.fromkeys(config.unordering)  # Jobs may have new places.
    elif was_ordered and not is_ordered:
        config.unordering[name] = None
        ledger.project.run_timers_by(undo_order(ledger))


def undo_order(ledger: Ledger) -> int | None:
    """Frees the next few jobs of the tags that are no longer ordered. Returns when to go on.

    One that still has to wait under some tag is put behind again by the next claim.
    """
    unordering = ledger.project.config.unordering
    if not unordering:
        return None
    name, reached = next(iter(unordering.items()))
    places = ledger.jobs.order.drop_unordered(name, reached, _PLACES_AT_ONCE)
    for job in ledger.jobs.load({place.job_id for place in places}):
        if job.hold == "behind":
            job.hold = "applies"
    if len(places) == _PLACES_AT_ONCE:
        unordering[name] = places[-1]
    else:
        del unordering[name]
    return ledger.now if unordering else None


def out_of_turn(
    ledger: Ledger, lanes: Sequence[Lane], heads: Mapping[int, Sequence[QueueEntry]]
) -> list[Lane]:
    """Returns the lanes whose first job has another before it under an ordered tag."""
    if not ledger.policies.any_ordered:
        return []
    by_job = {heads[lane.id][0].job_id: lane for lane in lanes if lane.id in heads}
    early = _not_first(ledger, [(job_id, lane.tags) for job_id, lane in by_job.items()])
    return [lane for job_id, lane in by_job.items() if job_id in early]


def put_behind(ledger: Ledger, lanes: Sequence[Lane]) -> None:
    """Sets aside the first few due jobs of those lanes, except any whose turn it is."""
    if lanes:
        heads = ledger.queue.heads((lane, max(ROUND // len(lanes), 4)) for lane in lanes)
        due = [e.job_id for entries in heads.values() for e in entries if e.due_at <= ledger.now]
        keep_in_turn(ledger, due)


def keep_in_turn(ledger: Ledger, job_ids: list[int]) -> list[int]:
    """Returns those of the jobs that are first under all their ordered tags. The rest go behind."""
    if not ledger.policies.any_ordered:
        return job_ids
    jobs = ledger.jobs.load(job_ids)
    early = _not_first(ledger, [(job.id, job.trigger.tags) for job in jobs])
    for job in jobs:
        if job.id in early:
            job.hold = "behind"
    return [job.id for job in jobs if job.hold != "behind"]


def _not_first(ledger: Ledger, jobs: list[tuple[int, Sequence[str]]]) -> set[int]:
    """Returns the ids of the jobs, each given with its tags, that another has to precede."""
    ordered = set(ledger.policies.ordered([tag for _, tags in jobs for tag in tags]))
    firsts = ledger.jobs.order.first_ids(ordered)
    return {job_id for job_id, tags in jobs for tag in tags if firsts.get(tag, job_id) != job_id}

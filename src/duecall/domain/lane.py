"""A lane: the waiting jobs that every policy, present or future, treats alike."""

import hashlib
from typing import Literal

from msgspec import Struct

from duecall.domain.job import Hold, Job
from duecall.domain.retry import is_single_attempt
from duecall.domain.trigger import Trigger

Tries = Literal["inherited", "one", "several"]
"""What a trigger's own retry policy allows, if it has one."""

LaneKey = tuple[str, tuple[str, ...], Tries, Hold]
UNPARKED = ""


class Lane(Struct, gc=False):
    """A lane's row. Its jobs are the entries in `queue` that have its id."""

    id: int
    origin: str
    tag_list: str
    """Sorted, and separated by spaces."""
    tries: Tries
    hold: Hold
    due_at: int | None
    """When its first job is due. None once it is empty, and then it has no row."""
    parked_on: str = UNPARKED
    """The gate that has to open before the lane is looked at again."""

    @property
    def tags(self) -> list[str]:
        return self.tag_list.split()

    def digest(self) -> str:
        """Returns a short stand-in for what makes this lane, which can be too long to index."""
        text = f"{self.origin} {self.tries} {self.hold} {self.tag_list}"
        return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def lane_key(job: Job) -> LaneKey:
    """Returns what decides a job's lane."""
    return key_of_trigger(job.trigger, job.hold)


def key_of_trigger(trigger: Trigger, hold: Hold = "applies") -> LaneKey:
    """Returns what decides the lane of a job with that definition."""
    if trigger.retry is None:
        return trigger.origin, trigger.tags, "inherited", hold
    tries: Tries = "one" if is_single_attempt(trigger.retry) else "several"
    return trigger.origin, trigger.tags, tries, hold


def new_lane(key: LaneKey) -> Lane:
    """Returns an empty lane with that key, and no id yet."""
    origin, tags, tries, hold = key
    return Lane(0, origin, " ".join(sorted(tags)), tries, hold, None)


class Entry(Struct, gc=False):
    """A waiting job's place in its lane, and what a round of claiming has to know of the job."""

    lane_id: int
    due_at: int
    job_id: int
    size: int = 0
    """The bytes of its definition and its body."""
    expires_at: int | None = None

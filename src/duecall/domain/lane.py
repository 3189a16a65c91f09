"""A lane: the waiting jobs that every policy, present or future, treats alike."""

import hashlib
from typing import Literal

from msgspec import Struct

from duecall.domain.job import Hold, Job
from duecall.domain.retry import is_single_attempt

Tries = Literal["inherited", "one", "several"]
"""What a trigger's own retry policy allows, if it has one."""

LaneKey = tuple[str, tuple[str, ...], Tries, Hold]
UNPARKED = ""


class Lane(Struct, gc=False):
    id: int
    origin: str
    tag_list: str
    """Sorted, and separated by spaces."""
    tries: Tries
    hold: Hold
    due_at: int | None
    """When its first job is due. None once it is empty, and then it is dropped."""
    parked_on: str = UNPARKED
    """The gate that has to open before the lane is looked at again."""

    @property
    def tags(self) -> list[str]:
        return self.tag_list.split()

    def digest(self) -> str:
        """A short stand-in for what makes this lane, which can be too long to index."""
        text = f"{self.origin} {self.tries} {self.hold} {self.tag_list}"
        return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def lane_key(job: Job) -> LaneKey:
    trigger = job.trigger
    if trigger.retry is None:
        return trigger.origin, trigger.tags, "inherited", job.hold
    tries: Tries = "one" if is_single_attempt(trigger.retry) else "several"
    return trigger.origin, trigger.tags, tries, job.hold


def new_lane(key: LaneKey) -> Lane:
    origin, tags, tries, hold = key
    return Lane(0, origin, " ".join(sorted(tags)), tries, hold, None)

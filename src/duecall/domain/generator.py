"""A generator: a recurring trigger, which makes one job for each occurrence of its rule."""

from msgspec import Struct

from duecall.domain.cron import Cron, parse_cron
from duecall.domain.trigger import Trigger
from duecall.shapes.triggers import GeneratorStatus


class Generator(Struct, gc=False):
    """A recurring trigger. While it is active it has exactly one pending instance."""

    id: int
    trigger: Trigger
    body: bytes
    created_at: int
    status: GeneratorStatus = "active"
    finished_at: int | None = None
    pending_id: int | None = None
    last_at: int = 0
    """No occurrence is made at or before this: one has started, or the rule has changed since."""
    taken_out: str = ""
    """Coming occurrences that were cancelled or edited one by one, separated by spaces."""

    @property
    def cron(self) -> Cron:
        return parse_cron(self.trigger.when, self.trigger.timezone)

    def take_out(self, at: int, now: int) -> None:
        coming = [word for word in self.taken_out.split() if int(word) > now]
        self.taken_out = " ".join([*coming, str(at)])

    def first_still_in(self, at: int | None) -> int | None:
        """That occurrence, or the next that was not taken out."""
        taken_out = set(self.taken_out.split())
        while at is not None and str(at) in taken_out:
            at = self.cron.next_after(at)
        return at

    def finish(self, status: GeneratorStatus, now: int) -> None:
        self.status, self.finished_at, self.pending_id = status, now, None

"""When each project next has something to do, as far as this node knows."""

from collections.abc import Collection, Iterable

from duecall.domain.project import earliest
from duecall.domain.sender_room import project_room
from duecall.engine.own_attempts import OwnAttempts
from duecall.store.tables.projects import DueTimes


class Timetable:
    """Says which projects are due: for a timer, or for jobs while the sender has room for them."""

    def __init__(self, attempts: OwnAttempts) -> None:
        self._attempts = attempts
        self._by_project: dict[int, DueTimes] = {}

    def update(self, times: Iterable[DueTimes]) -> None:
        for one in times:
            if one.due_at is None and one.timers_at is None:
                self.drop(one.project_id)
            else:
                self._by_project[one.project_id] = one

    def drop(self, project_id: int) -> None:
        self._by_project.pop(project_id, None)

    def forget_beyond(self, until: int) -> None:
        """Forgets projects with nothing due by `until`, because every batch scans this table."""
        self._by_project = {
            number: times
            for number, times in self._by_project.items()
            if (earliest(times.due_at, times.timers_at) or 0) <= until
        }

    def next_due(self, set_aside: Collection[int]) -> int | None:
        """Returns the first time at which a project that is not set aside has something to do."""
        return min(self._next_times(set_aside).values(), default=None)

    def due(self, now: int, set_aside: Collection[int]) -> list[int]:
        """Returns the projects that are due and not set aside, those with fewest attempts first."""
        times, shares = self._next_times(set_aside), self._attempts.shares
        due = [number for number, at in times.items() if at <= now]
        return sorted(due, key=lambda number: (shares[number].attempts, times[number]))

    def _next_times(self, set_aside: Collection[int]) -> dict[int, int]:
        free, shares, found = self._attempts.free_slots, self._attempts.shares, {}
        for number, times in self._by_project.items():
            at, timers_at = times.due_at, times.timers_at
            held = shares[number].attempts
            if at is None or not (project_room(free, held) if held else free):
                at = timers_at
            if at is not None and number not in set_aside:
                found[number] = at if timers_at is None else min(at, timers_at)
        return found

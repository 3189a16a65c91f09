"""The limits on the memory that callers can make one web worker hold."""

from collections import Counter
from collections.abc import Callable

from duecall.settings import KIB, MIB

FREE_BYTES = 16 * KIB
"""What a connection may hold without counting against a budget. Most calls fit in it."""

Reaction = Callable[[], None]


class BodyBudget:
    """Room for large request bodies. A body that finds none waits its turn.

    A project's own bytes count twice against it, so it stops at half the room. The last body
    that is let in may overshoot, so that no body is too large ever to get in.
    """

    def __init__(self, most: int = 64 * MIB) -> None:
        self._most, self._total = most, 0
        self._held: Counter[int] = Counter()
        self._waiting: dict[int, dict[Reaction, int]] = {}

    def reserve(self, project_id: int, size: int, on_room: Reaction) -> None:
        """Calls `on_room` once `size` bytes are reserved, which may be at once."""
        self._waiting.setdefault(project_id, {})[on_room] = size
        self._admit()

    def release(self, project_id: int, size: int, on_room: Reaction) -> None:
        """Undoes `reserve`, whether or not the room had been given."""
        if self._waiting.get(project_id, {}).pop(on_room, None) is None:
            self._total -= size
            self._held -= Counter({project_id: size})
        self._admit()

    def _admit(self) -> None:
        """Gives room while there is some, first to the project that holds the least."""
        self._waiting = {project: queue for project, queue in self._waiting.items() if queue}
        while self._waiting:
            project_id = min(self._waiting, key=self._held.__getitem__)
            if self._total + self._held[project_id] >= self._most:
                return
            queue = self._waiting[project_id]
            size = queue.pop(on_room := next(iter(queue)))
            if not queue:
                del self._waiting[project_id]
            self._total += size
            self._held[project_id] += size
            on_room()


class StallBudget:
    """Room for replies that callers have not read and heads that they have not finished.

    These bytes exist already and cannot wait, so past the limit the connections that have been
    stalled for longest are dropped.
    """

    def __init__(self, most: int = 64 * MIB) -> None:
        self._most, self._total = most, 0
        self._sizes: dict[Reaction, int] = {}

    def hold(self, drop: Reaction, size: int) -> None:
        """Records how much the connection that `drop` would end holds now."""
        self._total += size - self._sizes.get(drop, 0)
        self._sizes[drop] = size
        while self._total > self._most and len(self._sizes) > 1:
            self.release(oldest := next(iter(self._sizes)))
            oldest()

    def release(self, drop: Reaction) -> None:
        self._total -= self._sizes.pop(drop, 0)

"""Runs plain functions side by side, so that their statements share round trips.

Each function runs in a greenlet until it needs the rows of a query. When all have stopped, what
they queued is sent at once, and they go on. So a hundred projects take as many round trips as the
one that needs most, and the store's logic need not know.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

from greenlet import getcurrent, greenlet

from duecall.store.drivers.base import T
from duecall.store.drivers.pipeline import Statement


class Lockstep:
    """Queues a connection's statements, and runs functions so that theirs are sent together."""

    def __init__(self, send_and_wait: Callable[[list[Statement]], None]) -> None:
        self._send_and_wait = send_and_wait
        self._queued: list[Statement] = []
        """The unsent statements of the function that is running."""
        self._leader: greenlet | None = None
        """The caller of `together` whose function is running, if there is one."""

    def add(self, statement: Statement) -> Statement:
        self._queued.append(statement)
        return statement

    def take(self) -> list[Statement]:
        """Returns the queued statements, and empties the queue."""
        queued, self._queued = self._queued, []
        return queued

    def wait(self) -> None:
        """Returns once the queued statements have run. Other functions take their turns first."""
        if self._leader is None:
            self._send_and_wait(self.take())
        else:
            self._leader.switch()

    def together(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """Runs the functions to their ends, and returns their results. Calls of it may nest."""
        if len(tasks) == 1:
            return [tasks[0]()]
        unstarted, queues = deque(enumerate(tasks)), []
        results: dict[int, T] = {}

        def run_tasks() -> None:
            """Runs one after another. Most need no rows, and so no greenlet of their own."""
            while unstarted:
                position, task = unstarted.popleft()
                results[position] = task()
                queues.append(self.take())

        runners: deque[greenlet] = deque()
        while True:
            own, leader = self._queued, self._leader
            waiting: deque[greenlet] = deque()
            try:
                while runners or unstarted:
                    runner = runners.popleft() if runners else greenlet(run_tasks)
                    self._queued, self._leader = [], getcurrent()
                    runner.switch()
                    if not runner.dead:
                        queues.append(self._queued)
                        waiting.append(runner)
            finally:
                self._queued, self._leader = own, leader
            own += merged(queues)
            if not (runners := waiting):
                return [results[position] for position in range(len(tasks))]
            queues.clear()
            self.wait()


def merged(queues: Iterable[list[Statement]]) -> list[Statement]:
    """Returns one queue that keeps the order within each, with equal writes joined into one."""
    groups: list[list[Statement]] = []
    places_by_sql: defaultdict[str, list[int]] = defaultdict(list)
    for queue in queues:
        earliest = 0
        for statement in queue:
            places = places_by_sql[statement.sql]
            index = bisect_left(places, earliest)
            if index == len(places):
                places.append(len(groups))
                groups.append([statement])
            elif statement.given:
                groups[places[index]][0].given += statement.given
            else:
                groups[places[index]].append(statement)
            earliest = places[index] + 1
    return [statement for group in groups for statement in group]

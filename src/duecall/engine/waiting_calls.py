"""The calls that wait for a batch. Projects take turns, and each one's calls stay in order."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from operator import attrgetter

from duecall.store import commands as c
from duecall.store.commands import Answer, Call

BATCH_COST = 2000
"""What a batch may hold: about that many triggers, or 8 MiB of bodies. It takes some 30 ms."""

_BYTES_PER_COST = 4096

ReplyTo = Callable[[int, list[Answer]], None]
"""Takes a project's id, and the answers to the next few of the calls that came for it."""


@dataclass(slots=True)
class CallGroup:
    """Calls of one project that came together."""

    project_id: int
    calls: list[Call]
    reply_to: ReplyTo
    cost: int = 0


class WaitingCalls:
    """Hands out calls in batches of a bounded cost. A call that costs more has one to itself."""

    def __init__(self) -> None:
        self._by_project: dict[int, deque[CallGroup]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_project)

    def any_ready(self, set_aside: Collection[int], *, heavy_too: bool) -> bool:
        """Returns whether a project that is not set aside has a call that can be taken."""
        return any(
            project_id not in set_aside and (heavy_too or groups[0].cost <= BATCH_COST)
            for project_id, groups in self._by_project.items()
        )

    def cost_at_least(self, cost: int) -> bool:
        """Returns whether the waiting calls together cost that much."""
        costs = (group.cost for groups in self._by_project.values() for group in groups)
        return any(total >= cost for total in accumulate(costs))

    def add(self, calls: Sequence[Call], reply_to: ReplyTo) -> None:
        """Queues calls behind their projects' earlier ones, in groups that each fit a batch."""
        for project_id, some in groupby(calls, attrgetter("project_id")):
            groups = self._by_project.setdefault(project_id, deque())
            last = groups[-1] if groups and groups[-1].reply_to is reply_to else None
            for call in some:
                cost = _cost(call.command)
                if last is None or last.cost + cost > BATCH_COST:
                    groups.append(last := CallGroup(project_id, [], reply_to))
                last.calls.append(call)
                last.cost += cost

    def take_light(self, most_projects: int, set_aside: Collection[int]) -> list[CallGroup]:
        """Returns the calls for an ordinary batch, with none of the projects that are set aside."""
        taken: list[CallGroup] = []
        room = BATCH_COST
        for project_id, groups in list(self._by_project.items()):
            before = len(taken)
            while groups and groups[0].cost <= room and project_id not in set_aside:
                room -= groups[0].cost
                taken.append(groups.popleft())
            if len(taken) > before:
                self._send_to_the_back(project_id)
                if not (most_projects := most_projects - 1):
                    break
        return taken

    def take_heavy(self, set_aside: Collection[int]) -> CallGroup | None:
        """Returns a call that is too costly to share a batch, if one is next for its project."""
        for project_id, groups in self._by_project.items():
            if groups[0].cost > BATCH_COST and project_id not in set_aside:
                heavy = groups.popleft()
                self._send_to_the_back(project_id)
                return heavy
        return None

    def _send_to_the_back(self, project_id: int) -> None:
        if groups := self._by_project.pop(project_id):
            self._by_project[project_id] = groups


def _cost(command: object) -> int:
    """Returns about how much work a command is, counted in small triggers."""
    if type(command) is c.Schedule:
        return 1 + len(command.draft.body or b"") // _BYTES_PER_COST
    if type(command) is c.ApplyBulk:
        drafts, others = command.upserts, len(command.cancels) + len(command.moves)
    elif type(command) is c.DeclareScope:
        drafts, others = command.drafts, 1 + len(command.tag_policies) + command.surplus
    else:
        return 1
    return others + len(drafts) + sum(len(d.body or b"") for d in drafts) // _BYTES_PER_COST

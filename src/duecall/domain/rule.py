"""A generator's rule, whatever its kind."""

from typing import Protocol

from duecall.domain.cron import stored_cron
from duecall.domain.trigger import Trigger
from duecall.domain.unreadable import check_readable


class Rule(Protocol):
    """When a generator fires. Two rules are equal if they say the same in the same zone."""

    @property
    def expression(self) -> str:
        """The rule as `/generators` shows it, without its zone."""

    @property
    def timezone(self) -> str:
        """The proper name of its zone."""

    @property
    def keeps_local_time(self) -> bool:
        """Whether its occurrences are local times, which move if the zone's offset does."""

    def next_after(self, ms: int) -> int | None:
        """Returns the first occurrence strictly after `ms`, or None if the calendar ends first."""

    def upcoming(self, after: int, count: int) -> list[int]:
        """Returns up to `count` occurrences strictly after `after`."""

    def oldest_of_last(self, count: int, since: int, until: int) -> int:
        """Returns where to resume so that at most `count` occurrences fire up to `until`.

        `since` is the first occurrence that is owed.
        """

    def describe(self) -> str:
        """Returns the rule in English, without its zone."""


def stored_rule(trigger: Trigger) -> Rule:
    """Returns the rule of a stored recurring trigger, or raises `BadRequest` with the cause."""
    check_readable(trigger)
    return stored_cron(trigger.when, trigger.timezone)

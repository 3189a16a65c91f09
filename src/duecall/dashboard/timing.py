"""Works out when a trigger would fire."""

from dataclasses import dataclass

from msgspec.structs import replace

from duecall.domain.generator import Generator
from duecall.domain.job import expiry
from duecall.domain.rule import Rule, stored_rule
from duecall.domain.trigger import Draft, Trigger
from duecall.domain.window import named_window, window_name
from duecall.shapes.base import Instant

_PREVIEWED = 5


@dataclass(frozen=True)
class Timing:
    """When a trigger would fire."""

    trigger: Trigger
    rule: Rule | None
    times: list[Instant]
    """When its first attempts would start, within its window."""
    past_dated: bool
    paused: bool
    expires_at: Instant | None
    """When the rule ends, if it has an end, and otherwise when the first of `times` expires."""


def start_of(due: Instant, hours: str | None, zone: str) -> Instant:
    """Returns when a job that is due then may start, given its window's hours, if any."""
    window = named_window(f"{hours} {zone.lower()}") if hours else None
    start = window.first_open(round(due.timestamp() * 1000)) if window else None
    return due if start is None else Instant.at(start)


def timing_of(draft: Draft, now: int, edited: Generator | None = None) -> Timing:
    """Returns a draft's timing. An edited generator keeps its runs, skips and pause."""
    trigger = draft.trigger
    generator = replace(edited or Generator(0, trigger, b"", now), trigger=trigger)
    rule = stored_rule(trigger) if trigger.recurring else None
    window = named_window(window_name(trigger)) if trigger.window else None
    first = max(draft.at, now) if window else draft.at

    def start_after(ms: int) -> int | None:
        if rule:
            due = generator.first_still_in(rule.next_after(ms))
        else:
            due = first if ms < draft.at else None
        return window.first_open(due) if window and due is not None else due

    times: list[int] = []
    at = draft.at - 1
    left = _PREVIEWED if generator.runs_left is None else min(generator.runs_left, _PREVIEWED)
    while len(times) < left and (start := start_after(at)) is not None:
        times.append(at := start)
    first_expiry = expiry(trigger, draft.at)
    end = trigger.expires_at if rule else first_expiry
    return Timing(
        trigger=trigger,
        rule=rule,
        times=[Instant.at(at) for at in times if end is None or at < end],
        past_dated=draft.past_dated,
        paused=generator.paused_at is not None,
        expires_at=None if first_expiry is None else Instant.at(first_expiry),
    )

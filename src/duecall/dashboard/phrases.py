"""Values as the pages put them."""

from dataclasses import dataclass
from itertools import accumulate

from duecall.domain.cron import Cron
from duecall.domain.retry import delay_seconds, is_single_attempt
from duecall.shapes.executions import Execution
from duecall.shapes.policies import Retry
from duecall.shapes.triggers import Generator

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_PREVIEWED = 10


def duration(seconds: float) -> str:
    """In its two largest units."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 60:
        return f"{seconds:.3g} s"
    parts: list[str] = []
    rest = round(seconds)
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count:,} {unit}" if count else "")
    return " ".join(parts[:2]).strip()


def number(value: int) -> str:
    return f"{value:,}"


def result(execution: Execution) -> str:
    """The text of its badge. A failure outranks a status line that came before it."""
    words = execution.error_kind or execution.http_status or execution.status
    return str(words).replace("_", " ").upper()


def rule(generator: Generator) -> str:
    return Cron(generator.cron, generator.timezone).describe()


@dataclass(frozen=True)
class RetryStep:
    attempt: int
    wait: float
    since_first: float


def retry_steps(policy: Retry) -> list[RetryStep]:
    """The first few retries, if every attempt fails at once."""
    last = 1 if is_single_attempt(policy) else min(policy.max_attempts, _PREVIEWED)
    waits = [delay_seconds(policy, failures) for failures in range(1, last)]
    pairs = zip(waits, accumulate(waits), strict=True)
    return [RetryStep(attempt, *pair) for attempt, pair in enumerate(pairs, 2)]

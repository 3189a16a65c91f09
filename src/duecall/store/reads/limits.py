"""Reads a project's limits as the API shows them."""

from duecall.shapes.limits import Allowance, ProjectLimits
from duecall.store.ledger import Ledger


def project_limits(ledger: Ledger) -> ProjectLimits:
    """Returns each limit that the project has, with how much of it is in use."""
    if (limits := ledger.project.limits) is None:
        return ProjectLimits()
    held = ledger.holdings.amounts()
    return ProjectLimits(
        waiting_triggers=_allowance(limits.waiting_triggers, held.waiting_triggers),
        generators=_allowance(limits.generators, held.generators),
        stored_bytes=_allowance(limits.stored_bytes, held.stored_bytes),
        sends_per_second=limits.sends_per_second,
    )


def _allowance(limit: int | None, used: int) -> Allowance | None:
    return None if limit is None else Allowance(limit, used)

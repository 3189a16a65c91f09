"""Every page, and every action that a page offers."""

from duecall.dashboard.pages import (
    account,
    executions,
    keys,
    overview,
    policies,
    recurring,
    schedule,
    settings,
    sweeps,
    triggers,
)

__all__ = [
    "account",
    "executions",
    "keys",
    "overview",
    "policies",
    "recurring",
    "schedule",
    "settings",
    "sweeps",
    "triggers",
]

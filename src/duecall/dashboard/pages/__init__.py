"""Every page, and every action that a page offers."""

from duecall.dashboard.pages import (
    account,
    executions,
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
    "overview",
    "policies",
    "recurring",
    "schedule",
    "settings",
    "sweeps",
    "triggers",
]

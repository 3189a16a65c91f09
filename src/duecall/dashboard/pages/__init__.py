"""Every page, and every action that a page offers."""

from duecall.dashboard.pages import (
    account,
    credentials,
    executions,
    keys,
    members,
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
    "credentials",
    "executions",
    "keys",
    "members",
    "overview",
    "policies",
    "recurring",
    "schedule",
    "settings",
    "sweeps",
    "triggers",
]

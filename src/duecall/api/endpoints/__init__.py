"""Every endpoint but `/schedule`. The dashboard calls these same functions."""

from duecall.api.endpoints import bulk, executions, metrics, policies, project, sweeps, triggers

__all__ = ["bulk", "executions", "metrics", "policies", "project", "sweeps", "triggers"]

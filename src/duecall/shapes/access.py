"""Roles, and the users who have one in a project."""

from typing import Literal

Role = Literal["read", "schedule", "admin"]
"""What a key or a user may do in a project. Each role includes those before it."""

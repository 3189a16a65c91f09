"""The limits that an operator has set on a project, as `/project/usage` shows them."""

from duecall.shapes.base import Shape


class Allowance(Shape):
    """A limit, and how much of it is in use."""

    limit: int
    used: int


class ProjectLimits(Shape):
    """What the operator allows a project. Each is null if there is no such limit."""

    waiting_triggers: Allowance | None = None
    generators: Allowance | None = None
    stored_bytes: Allowance | None = None
    sends_per_second: int | None = None

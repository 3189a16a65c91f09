"""What the connections of one server have in common."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from duecall.api.connection.budgets import BodyBudget, StallBudget
from duecall.settings import KIB

if TYPE_CHECKING:
    from duecall.api.connection.protocol import Connection, Handler


@dataclass(slots=True, kw_only=True)
class Shared:
    """The handler, the limits and the buffer that all connections of one server use."""

    handle: "Handler"
    most_head_bytes: int
    idle_seconds: float = 75
    transfer_seconds: float = 120
    """How long a body may take to arrive, and a reply to be read."""
    bodies: BodyBudget = field(default_factory=BodyBudget)
    stalls: StallBudget = field(default_factory=StallBudget)
    connections: set["Connection"] = field(default_factory=set)
    buffer: memoryview = field(default_factory=lambda: memoryview(bytearray(128 * KIB)))
    """Every read goes here, and is parsed before the next."""
    date_line: bytes = b""
    stopping: bool = False
    """Once this is set, each reply closes its connection."""

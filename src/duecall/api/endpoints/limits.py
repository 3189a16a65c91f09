"""The endpoint that tells clients where to split a long list."""

from duecall.api.backend.access import Caller
from duecall.api.routing import endpoint
from duecall.shapes.calls import CallLimits


@endpoint("GET", "/limits", role="read")
async def get_limits(caller: Caller) -> CallLimits:
    """Read how large one call to `/bulk` or `/declare` may be."""
    settings = caller.backend.settings
    return CallLimits(settings.max_items, settings.max_bulk_bytes)

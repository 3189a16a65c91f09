"""What a server accepts in one call."""

from duecall.shapes.base import Shape


class CallLimits(Shape):
    """The most entries, and the most bytes, in one call to `/bulk` or `/declare`."""

    max_items: int
    max_bulk_bytes: int

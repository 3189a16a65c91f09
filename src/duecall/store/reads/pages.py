"""Fills a page of a list, and ends it early if it grows large."""

from collections.abc import Callable
from typing import TypeVar

from duecall.settings import MIB
from duecall.shapes.base import to_json
from duecall.shapes.queries import Paging
from duecall.store.drivers.base import Row
from duecall.store.search.index_walk import cursor, page

T = TypeVar("T")

_FULL_BYTES = 2 * MIB
_LOADED_AT_ONCE = 50


def fill_page(
    positions: list[Row], paging: Paging, load: Callable[[list[int]], list[T]]
) -> tuple[list[T], str | None]:
    """Returns the items of a page and the cursor of the next, from what `Search.newest` found.

    `load` turns ids into items. They are loaded a few at a time, so that a page of large items
    is never in memory whole.
    """
    ids, next_cursor = page(positions, paging)
    items: list[T] = []
    size = 0
    for start in range(0, len(ids), _LOADED_AT_ONCE):
        if size >= _FULL_BYTES:
            return items, cursor(positions[paging.offset + start - 1])
        items += (some := load(ids[start : start + _LOADED_AT_ONCE]))
        size += len(to_json(some))
    return items, next_cursor

"""Follows a list's cursors."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from duecall.client.exchange import BaseClient, Flow
from duecall.client.methods import Pages

# A reader who wants the first few should not wait for a thousand.
_FIRST_PAGE, _LATER_PAGES = 100, 1000


class _Page(Protocol):
    next_cursor: str | None


T = TypeVar("T")
PageT = TypeVar("PageT", bound=_Page)


def pages(
    client: BaseClient,
    path: str,
    shape: type[PageT],
    entries: Callable[[PageT], list[T]],
    query: Mapping[str, object],
    limit: int | None,
) -> Pages[T]:
    """Yields the pages of a list, until it ends or `limit` entries were given."""
    cursor: str | None = None
    given = 0

    def fetch(size: int) -> Flow[list[T]]:
        nonlocal cursor, given
        page = yield from client._get(path, shape, {**query, "limit": size, "cursor": cursor})
        cursor, given = page.next_cursor, given + len(entries(page))
        return entries(page)

    size = _FIRST_PAGE
    while limit is None or given < limit:
        yield fetch(size if limit is None else min(size, limit - given))
        if cursor is None:
            return
        size = _LATER_PAGES

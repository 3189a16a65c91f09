"""Splits more entries than one `/bulk` call takes."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec import Raw

T = TypeVar("T")

MAX_ITEMS = 10_000
MAX_BYTES = 32 * 2**20 - 1024  # The rest is for the object around the entries.


def batches(entries: Iterable[tuple[T, Raw]], size: int) -> Iterator[list[tuple[T, Raw]]]:
    """Groups labelled entries, in order, so that no group exceeds `size` or a call's bytes."""
    batch: list[tuple[T, Raw]] = []
    length = 0
    for entry in entries:
        needed = len(entry[1]) + 1
        if batch and (len(batch) >= size or length + needed > MAX_BYTES):
            yield batch
            batch, length = [], 0
        batch.append(entry)
        length += needed
    if batch:
        yield batch

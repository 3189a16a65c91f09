"""What jobs and generators have in common inside a transaction."""

import copy
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from duecall.domain.generator import Generator
from duecall.domain.job import Job
from duecall.store.drivers.base import Database

T = TypeVar("T", Job, Generator)


class IdentityMap(ABC, Generic[T]):
    """Rows as plain objects: load them, change them, and `flush` writes the difference.

    Anything missing is fetched when it is asked for. Loading ahead only saves round trips.
    """

    def __init__(self, db: Database, project_id: int) -> None:
        self._db, self._project_id = db, project_id
        self.forget()

    def forget(self) -> None:
        self._known: dict[int, T | None] = {}
        self._stored: dict[int, T] = {}
        self._new: list[T] = []
        self._ids_by_key: defaultdict[str, set[int]] = defaultdict(set)
        self._keys_loaded: set[str] = set()

    @abstractmethod
    def _fetch(self, ids: list[int]) -> Iterable[T]: ...

    @abstractmethod
    def _unfinished_ids(self, keys: list[str]) -> list[int]: ...

    def load(self, ids: Iterable[int]) -> list[T]:
        ids = list(ids)
        if missing := [number for number in ids if number not in self._known]:
            self._known.update(dict.fromkeys(missing))
            for found in self._fetch(missing):
                self._known[found.id], self._stored[found.id] = found, copy.copy(found)
                self.file(found)
        return [item for number in ids if (item := self._known[number]) is not None]

    def load_keys(self, keys: Iterable[str]) -> list[T]:
        missing = list(set(keys) - self._keys_loaded)
        self._keys_loaded.update(missing)
        return self.load(self._unfinished_ids(missing)) if missing else []

    def get(self, number: int) -> T | None:
        if number not in self._known:
            self.load([number])
        return self._known[number]

    def under_key(self, key: str) -> list[T]:
        """Returns the unfinished ones with that key, oldest first."""
        if key not in self._keys_loaded:
            self.load_keys([key])
        if key not in self._ids_by_key:
            return []
        items = self.load(sorted(self._ids_by_key[key]))
        return [i for i in items if i.finished_at is None and i.trigger.custom_key == key]

    def newest_loaded(self, key: str) -> T | None:
        """Returns the newest with that key among those in memory, finished or not."""
        items = self.load(sorted(self._ids_by_key.get(key, ()), reverse=True))
        return next((item for item in items if item.trigger.custom_key == key), None)

    def add(self, item: T) -> None:
        self._new.append(item)
        self._known[item.id] = item
        self.file(item)

    def file(self, item: T) -> None:
        """Makes it findable under its key. Call this after giving it another."""
        if item.trigger.custom_key is not None:
            self._ids_by_key[item.trigger.custom_key].add(item.id)

    def _changed(self) -> Iterator[tuple[T, T]]:
        """Yields each changed one as it is stored and as it is now."""
        for number, stored in self._stored.items():
            if (item := self._known[number]) is not None and item != stored:
                yield stored, item

"""The ledgers that a node keeps between transactions, so that a busy project need not be read."""

from collections.abc import Iterable
from dataclasses import dataclass

from duecall.settings import Settings
from duecall.store.drivers.base import Database
from duecall.store.ledger import Ledger
from duecall.store.tables import projects

_MOST_KEPT = 2048
_UNDISTURBED_TO_TRUST = 16


@dataclass(slots=True)
class _Kept:
    ledger: Ledger
    undisturbed: int
    """For how many transactions in a row no other node has changed the project."""


class OpenLedgers:
    """Hands out a kept ledger if the project is likely to be unchanged, or else a new one.

    A wrong guess is safe, since the transaction then fails with `Stale`. It is also slow, so a
    node with peers guesses only for projects that it has had to itself for a while.
    """

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self._kept: dict[int, _Kept] = {}
        self.has_peers = False

    def open(self, project_ids: Iterable[int], now: int) -> dict[int, Ledger]:
        """Returns a ledger for each project, in a transaction that has their locks.

        A new ledger has yet to read its project's row.
        """
        ledgers, least = {}, _UNDISTURBED_TO_TRUST if self.has_peers else 0
        for number in project_ids:
            if (kept := self._kept.get(number)) and kept.undisturbed >= least:
                ledgers[number], kept.ledger.now = kept.ledger, now
            else:
                ledgers[number] = Ledger(self._db, number, now, self._settings, read=False)
        kept_rows = [ledger.row for ledger in ledgers.values() if ledger.row.is_read]
        projects.require_unchanged(self._db, kept_rows)
        return ledgers

    def keep(self, ledger: Ledger) -> None:
        """Keeps a ledger that was closed, in place of the one that was used longest ago."""
        number, undisturbed = ledger.project.id, 0
        if before := self._kept.pop(number, None):
            same = before.ledger is ledger or before.ledger.row.version == ledger.row.version_read
            undisturbed = before.undisturbed + 1 if same else 0
        self._kept[number] = _Kept(ledger, undisturbed)
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]

    def forget(self, project_ids: Iterable[int]) -> None:
        """Drops the ledgers of a transaction that failed, which hold changes that were not made."""
        for number in project_ids:
            self._kept.pop(number, None)

"""Finds the rows whose key or tag starts with a text, in the order of their ids.

An index of names gives a prefix's rows in the order of their names, so a few are sorted. For many,
two more indexes hold the names by bucket, which is a stretch of ids and so of time: one has about
an hour's rows in a bucket, the other about a second's. A search goes from bucket to bucket, with
one look-up in each, and opens a long bucket into its short ones only if it has many matches.
"""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from duecall.errors import BadRequest
from duecall.store.drivers.base import Database

ALL_IDS = range(2**63 - 1)

# The indexes of migration 0016 are built on these two shifts of the id.
_LONG, _SHORT = 37, 25
_FEW = 500
"""Up to this many rows are read and sorted."""


class _Bucket(NamedTuple):
    number: int
    matches: int
    """How many of its rows match. The count stops at `_FEW` + 1."""


@dataclass(frozen=True)
class Prefix:
    """A project's rows in `table` whose `column` starts with `text`."""

    table: str
    column: Literal["custom_key", "tag"]
    project_id: int
    text: str

    @cached_property
    def end(self) -> str:
        """The least text after all that start with the prefix. Both databases compare bytes."""
        last = chr(sys.maxunicode)
        if not (stem := self.text.rstrip(last)):
            return self.text + last * 256
        following = ord(stem[-1]) + 1
        return stem[:-1] + chr(0xE000 if following == 0xD800 else following)  # No surrogates.

    @property
    def condition(self) -> str:
        """SQL that is true of a row `t` with such a key or tag, given `text` and `end`."""
        if self.column == "custom_key":
            return "t.custom_key >= ? AND t.custom_key < ?"
        in_bucket = self._in_bucket(_SHORT, f"t.id >> {_SHORT}", project="t.project_id")
        return f"(SELECT 1 FROM {in_bucket} AND n.id + 0 = t.id LIMIT 1) IS NOT NULL"

    @property
    def all_ids(self) -> str:
        """A subquery for the ids of all its rows, given `text`, `end` and the project."""
        return f"(SELECT n.id + 0 FROM {self._by_name} AND n.project_id = ?)"

    def among(self, db: Database, ids: list[int]) -> list[int]:
        """Returns those of the ids that have such a name."""
        sql = f"SELECT n.id FROM {self._in_bucket(_SHORT)} AND n.id + 0 BETWEEN ? AND ?"
        buckets = {number >> _SHORT for number in ids}
        rows = db.each(sql, [(*self._at(bucket), min(ids), max(ids)) for bucket in buckets])
        return list({number for (number,) in rows}.intersection(ids))

    def first(self, db: Database, within: range, count: int, *, newest: bool = True) -> list[int]:
        """Returns up to `count` of its ids within a range, from the newest or from the oldest."""
        sql = f"SELECT n.id + 0, n.project_id FROM {self._by_name}"
        params: tuple[object, ...] = (self.text, self.end)
        if self.column == "tag":  # The index of keys starts with the key, and not with the project.
            sql, params = f"{sql} AND n.project_id = ?", (*params, self.project_id)
        rows = db.rows(f"{sql} ORDER BY n.{self.column} LIMIT ?", *params, _FEW + 1)
        if len(rows) > _FEW:
            return self._through_buckets(db, _LONG, within, count, newest)
        ids = {number for number, owner in rows if owner == self.project_id and number in within}
        return sorted(ids, reverse=newest)[:count]

    def _through_buckets(
        self, db: Database, shift: int, within: range, count: int, newest: bool
    ) -> list[int]:
        """Returns what `first` does, from the buckets of that length."""
        sql = f"""
            SELECT DISTINCT n.id + 0 FROM {self._in_bucket(shift)} AND n.id + 0 BETWEEN ? AND ?
            ORDER BY 1 {"DESC" if newest else "ASC"} LIMIT ?
        """
        found: list[int] = []
        while (missing := count - len(found)) > 0 and within:
            if not (buckets := self._buckets(db, shift, within, min(missing, _FEW), newest)):
                break
            last = buckets[-1].number
            start, stop = max(last << shift, within.start), min(last + 1 << shift, within.stop)
            ids = []
            if shift == _LONG and buckets[-1].matches > _FEW:
                ids = self._through_buckets(db, _SHORT, range(start, stop), missing, newest)
                buckets.pop()
            params = [(*self._at(b.number), within[0], within[-1], missing) for b in buckets]
            ids += [number for (number,) in db.each(sql, params)]
            found += sorted(ids, reverse=newest)
            within = range(within.start, start) if newest else range(stop, within.stop)
        return found[:count]

    def _buckets(
        self, db: Database, shift: int, within: range, count: int, newest: bool
    ) -> list[_Bucket]:
        """Returns the first buckets that have matches, until those add up to `count`."""
        beyond, order, step = ("<", "DESC", -1) if newest else (">", "ASC", 1)
        first, last = (within[end] >> shift for end in (0, -1)[::step])
        matches = f"SELECT 1 FROM {self._in_bucket(shift, 'w.following')} LIMIT {_FEW + 1}"
        sql = f"""
            WITH RECURSIVE w (bucket, earlier, matches, following) AS (
              SELECT CAST(0 AS BIGINT), CAST(0 AS BIGINT), CAST(0 AS BIGINT), CAST(? AS BIGINT)
              UNION ALL
              SELECT w.following, w.earlier + w.matches, (SELECT count(*) FROM ({matches}) m), (
                SELECT n.id >> {shift} FROM {self._indexed("?")}
                  AND n.id >> {shift} {beyond} w.following
                ORDER BY n.id >> {shift} {order} LIMIT 1
              )
              FROM w WHERE ? {beyond}= w.following AND w.earlier + w.matches < ?
            )
            SELECT bucket, matches FROM w WHERE matches > 0 ORDER BY bucket {order}
        """
        project_id = self.project_id
        rows = db.rows(sql, first, project_id, self.text, self.end, project_id, last, count)
        return [_Bucket(*row) for row in rows]

    @property
    def _range(self) -> str:
        return f"n.{self.column} >= ? AND n.{self.column} < ?"

    @property
    def _by_name(self) -> str:
        """SQL for the matching rows `n`, written so that the index of names can be used."""
        partial = " AND n.status > ''" if self.table == "generator_tags" else ""
        return f"{self.table} n WHERE {self._range}{partial}"

    def _indexed(self, project: str) -> str:
        """Returns SQL for a project's rows `n`, written so that the bucket indexes can be used."""
        return f"{self.table} n WHERE length(n.{self.column}) > 0 AND n.project_id = {project}"

    def _in_bucket(self, shift: int, bucket: str = "?", project: str = "?") -> str:
        """Returns the matching rows `n` of one bucket. `_at` gives the parameters."""
        return f"{self._indexed(project)} AND n.id >> {shift} = {bucket} AND {self._range}"

    def _at(self, bucket: int) -> tuple[object, ...]:
        return self.project_id, bucket, self.text, self.end


def key_prefix(table: str, project_id: int, text: str | None) -> Prefix | None:
    """Returns what a `keyPrefix` asks for. Refuses an empty one, which would match every key."""
    if text == "":
        raise BadRequest.at("keyPrefix", "it is empty; give the start of a key, or leave it out")
    return None if text is None else Prefix(table, "custom_key", project_id, text)


def tag_prefix(table: str, project_id: int, tag: str | None) -> Prefix | None:
    """Returns what a `tag` asks for, if it is a pattern such as `cust:*`."""
    return Prefix(table, "tag", project_id, tag[:-1]) if tag and tag.endswith("*") else None


def tag_matches(wanted: str, tag: str) -> bool:
    """Says whether a tag is the wanted one, or fits the wanted pattern."""
    return tag.startswith(wanted[:-1]) if wanted.endswith("*") else tag == wanted

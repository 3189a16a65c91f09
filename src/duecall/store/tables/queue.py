"""The waiting jobs, in their lanes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from duecall.domain.admission import Entry
from duecall.domain.job import Job
from duecall.domain.lane import UNPARKED, Lane, LaneKey, lane_key, new_lane
from duecall.domain.project import Project
from duecall.store.drivers.base import Database, Row
from duecall.store.tables.tallies import Tallies

LANE = "id, origin, tag_list, tries, hold, due_at, parked_on"
_ENTRY = "lane_id, project_id, due_at, job_id"


class Queue:
    def __init__(self, db: Database, project: Project, tallies: Tallies) -> None:
        self._db, self._project, self._tallies = db, project, tallies

    def exchange(self, leaving: Sequence[Job], entering: Sequence[Job], now: int) -> None:
        """Take jobs out of their places, and give others one. Sets their `lane_id`."""
        project_id = self._project.id
        self._remove([(job.lane_id, project_id, job.due_at, job.id) for job in leaving])
        self._add(entering, now)
        self._find_heads(list({job.lane_id for job in leaving}), now)

    def take(self, entries: Mapping[int, Sequence[Entry]]) -> None:
        """Take claimed jobs out. The claim saves their lanes itself."""
        project_id = self._project.id
        self._remove([(lane, project_id, *e) for lane, some in entries.items() for e in some])

    def _remove(self, rows: list[Row]) -> None:
        self._db.delete("queue", _ENTRY, rows)
        self._tallies.count_due([row[2] for row in rows], -1)

    def _add(self, jobs: Sequence[Job], now: int) -> None:
        if not jobs:
            return
        by_key: defaultdict[LaneKey, list[Job]] = defaultdict(list)
        for job in jobs:
            by_key[lane_key(job)].append(job)
        blanks = {key: new_lane(key) for key in by_key}
        digests = {key: blank.digest() for key, blank in blanks.items()}
        project, rows = self._project, []
        sql = f"SELECT digest, {LANE} FROM lanes WHERE digest IN ? AND project_id = ?"
        found = self._db.rows(sql, list(digests.values()), project.id)
        lanes = {row[0]: Lane(*row[1:]) for row in found}
        created: dict[str, Lane] = {}
        sooner: dict[int, Lane] = {}
        for key, members in by_key.items():
            digest, first = digests[key], min([job.due_at for job in members])
            if (lane := lanes.get(digest)) is None:
                lane = lanes[digest] = created[digest] = blanks[key]
                lane.id = project.next_id(now)
            if lane.due_at is None or first < lane.due_at:
                lane.due_at, lane.parked_on = first, UNPARKED  # Its gate must learn its new age.
                if digest not in created:
                    sooner[lane.id] = lane
            for job in members:
                job.lane_id = lane.id
                rows.append((lane.id, project.id, job.due_at, job.id))
        self._db.insert("queue", _ENTRY, rows)
        self._tallies.count_due([job.due_at for job in jobs], 1)
        new_rows = [
            (n.id, n.origin, n.tag_list, n.tries, n.hold, n.due_at, UNPARKED, project.id, digest)
            for digest, n in created.items()
        ]
        self._db.insert("lanes", f"{LANE}, project_id, digest", new_rows)
        self.save(sooner.values())
        unparked = [lane.due_at or 0 for lane in lanes.values() if lane.parked_on == UNPARKED]
        project.claim_by(min(unparked, default=None))

    def _find_heads(self, lane_ids: list[int], now: int) -> None:
        """After jobs left: drop the lanes that are empty, and unpark those with nothing due."""
        lanes = self.lanes(lane_ids)
        heads, moved = self.heads([(lane, 1) for lane in lanes]), []
        for lane in lanes:
            due_at = heads[lane.id][0][0] if lane.id in heads else None
            if due_at != lane.due_at:
                lane.due_at = due_at
                moved.append(lane)
                if due_at is not None and due_at > now:
                    lane.parked_on = UNPARKED
                    self._project.claim_by(due_at)
        self.save(moved)

    def lanes(self, ids: list[int]) -> list[Lane]:
        sql = f"SELECT {LANE} FROM lanes WHERE id IN ? AND project_id = ?"
        return [Lane(*row) for row in self._db.rows(sql, ids, self._project.id)] if ids else []

    def due_lanes(self, now: int, limit: int, order: str = "ASC") -> list[Lane]:
        sql = f"""
            SELECT {LANE} FROM lanes WHERE project_id = ? AND parked_on = ? AND due_at <= ?
            ORDER BY due_at {order} LIMIT ?
        """
        return [Lane(*row) for row in self._db.rows(sql, self._project.id, UNPARKED, now, limit)]

    def parked_lanes(self, limits: Mapping[str, int]) -> dict[str, list[Lane]]:
        """The oldest few on each gate."""
        sql = f"""
            SELECT {LANE} FROM lanes WHERE project_id = ? AND parked_on = ? ORDER BY due_at LIMIT ?
        """
        lanes: dict[str, list[Lane]] = {name: [] for name in limits}
        for row in self._db.each(sql, [(self._project.id, *pair) for pair in limits.items()]):
            lanes[row[-1]].append(Lane(*row))
        return lanes

    def heads(self, wanted: Iterable[tuple[Lane, int]]) -> dict[int, list[Entry]]:
        """The first few jobs of each lane. The lower bound skips PostgreSQL's dead rows."""
        sql = """
            SELECT lane_id, due_at, job_id FROM queue
            WHERE lane_id = ? AND project_id = ? AND due_at >= ? ORDER BY due_at, job_id LIMIT ?
        """
        params = [(lane.id, self._project.id, lane.due_at, count) for lane, count in wanted]
        heads: defaultdict[int, list[Entry]] = defaultdict(list)
        for lane_id, due_at, job_id in self._db.each(sql, params):
            heads[lane_id].append((due_at, job_id))
        return dict(heads)

    def newest_due(self, lane: Lane, now: int) -> list[int]:
        sql = """
            SELECT job_id FROM queue WHERE lane_id = ? AND project_id = ? AND due_at <= ?
            ORDER BY due_at DESC, job_id DESC LIMIT 1
        """
        return [job_id for (job_id,) in self._db.rows(sql, lane.id, self._project.id, now)]

    def save(self, lanes: Iterable[Lane]) -> None:
        project_id, kept, empty = self._project.id, [], []
        for lane in lanes:
            if lane.due_at is None:
                empty.append((lane.id, project_id))
            else:
                kept.append((lane.id, project_id, lane.due_at, lane.parked_on))
        self._db.update("lanes", "id, project_id", "due_at, parked_on", kept)
        self._db.delete("lanes", "id, project_id", empty)

    def next_due(self) -> tuple[int | None, int | None]:
        """When the first unparked lane is due, and when the first gate is."""
        sql = """
            SELECT
              (SELECT due_at FROM lanes WHERE project_id = ? AND parked_on = ?
               ORDER BY due_at LIMIT 1),
              (SELECT due_at FROM gates WHERE project_id = ? AND due_at IS NOT NULL
               ORDER BY due_at LIMIT 1)
        """
        ((lane, gate),) = self._db.rows(sql, self._project.id, UNPARKED, self._project.id)
        return lane, gate

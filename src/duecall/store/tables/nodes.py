"""The rows of nodes."""

from duecall.store.drivers.base import Database


def beat(db: Database, node_id: int) -> dict[int, int]:
    """Show that this node is alive. Returns the other nodes' counts of beats."""
    again = "ON CONFLICT (id) DO UPDATE SET beats = nodes.beats + 1"
    db.insert("nodes", "id, beats", [(node_id, 0)], again)
    return dict(db.rows("SELECT id, beats FROM nodes WHERE id <> ?", node_id))


def remove(db: Database, node_id: int, beats: int | None = None) -> None:
    """With `beats`, only if it still has not moved on from that count."""
    db.rows("DELETE FROM nodes WHERE id = ? AND beats = coalesce(?, beats)", node_id, beats)

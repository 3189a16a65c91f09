import pytest

from duecall.store import open_database

pytest.register_assert_rewrite("tests.store.consistency")

from tests.store.rig import Node, Rig, StillClock  # noqa: E402 - after the line above


@pytest.fixture
def db(database):
    with open_database(database) as db:
        yield db


@pytest.fixture
def rig(db):
    return Rig(Node(db, StillClock()))

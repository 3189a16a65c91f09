"""Several nodes on one PostgreSQL."""

import sys
import uuid
from contextlib import ExitStack

import pytest

from tests.chaos.parts import QUICK_RESCUE, Node
from tests.harness import Api, at_once
from tests.harness.postgres import connect_to_tables


@pytest.fixture(scope="module")
def _nodes(postgres):
    database = postgres.create_database()
    with ExitStack() as stack:
        yield at_once(3, lambda _: stack.enter_context(Node(database)))


@pytest.fixture
def nodes(_nodes):
    """Three that the tests of a file share."""
    yield _nodes
    sys.stderr.writelines(node.stderr for node in _nodes)


@pytest.fixture
def new_callers(nodes):
    """`new_callers(limit=5)` gives an `Api` to each of `nodes`, all for one new project."""
    with ExitStack() as stack:

        def create(**options):
            first = stack.enter_context(nodes[0].new_project(uuid.uuid4().hex, **options))
            stack.callback(first.cancel_everything)
            return [first, *(stack.enter_context(Api(n.url, first.key)) for n in nodes[1:])]

        yield create


@pytest.fixture
def apis(new_callers):
    return new_callers()


@pytest.fixture
def start_node(postgres_database):
    """`start_node()` adds a node to this test's own database. It rescues after 2 s."""
    with ExitStack() as stack:

        def start(*options, database=postgres_database, clock=None):
            return stack.enter_context(Node(database, *QUICK_RESCUE, *options, clock=clock))

        yield start


@pytest.fixture
def sql(postgres_database):
    """A connection to this test's own database."""
    with connect_to_tables(postgres_database, autocommit=True) as connection:
        yield connection

from contextlib import ExitStack, closing

import pytest

from tests.outbound.rig import Rig, Wire


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_rig(stack):
    return lambda **options: stack.enter_context(closing(Rig(**options)))


@pytest.fixture
def rig(new_rig):
    return new_rig()


@pytest.fixture
def wire(stack):
    return lambda converse: stack.enter_context(closing(Wire(converse)))

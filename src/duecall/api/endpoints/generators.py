"""Reading generators."""

from duecall.api.backend.access import Caller
from duecall.api.routing import endpoint
from duecall.shapes.queries import GeneratorFilter, Paging
from duecall.shapes.triggers import Generator, GeneratorPage
from duecall.store.reads import generators


@endpoint("GET", "/generators", role="read")
async def list_generators(caller: Caller, wanted: GeneratorFilter, paging: Paging) -> GeneratorPage:
    """List recurring triggers, newest first."""
    return await caller.read(generators.list_generators, wanted, paging)


@endpoint("GET", "/generators/{id}", role="read")
async def get_generator(caller: Caller, id: str) -> Generator:
    """Read one recurring trigger, with its body and its next five occurrences."""
    return await caller.read(generators.get_generator, id)

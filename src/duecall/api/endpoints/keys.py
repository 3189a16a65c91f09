"""A project's API keys."""

from duecall.api.backend.access import Caller
from duecall.api.routing import endpoint
from duecall.shapes.access import KeyList, KeyRequest, NewKey
from duecall.store.accounts import keys


@endpoint("GET", "/keys", role="admin")
async def list_keys(caller: Caller) -> KeyList:
    """List the project's API keys."""
    return KeyList(await caller.backend.query(keys.listed, caller.project_id))


@endpoint("POST", "/keys", role="admin")
async def create_key(caller: Caller, body: KeyRequest) -> NewKey:
    """Create an API key. It is shown only now."""
    return await caller.backend.change(
        keys.create, caller.project_id, body.name, body.role, caller.actor
    )


@endpoint("DELETE", "/keys/{id}", role="admin")
async def revoke_key(caller: Caller, id: str) -> None:
    """Revoke an API key. It stops working within a second."""
    await caller.backend.change(keys.revoke, caller.project_id, id, caller.actor)

"""Reading executions, and manual attempts."""

from duecall.api.backend.access import Caller
from duecall.api.routing import endpoint
from duecall.domain.ids import private_id
from duecall.shapes.executions import Execution, ExecutionPage, ManualAttempt, Ok
from duecall.shapes.queries import ExecutionFilter, Paging
from duecall.store.commands import RunAgain
from duecall.store.reads import executions as reads


@endpoint("GET", "/executions", role="read")
async def list_executions(caller: Caller, wanted: ExecutionFilter, paging: Paging) -> ExecutionPage:
    """List attempts, newest first."""
    return await caller.read(reads.list_executions, wanted, paging)


@endpoint("GET", "/executions/{id}", role="read")
async def get_execution(caller: Caller, id: str) -> Execution:
    """Read one attempt."""
    return await caller.read(reads.get_execution, id)


@endpoint("GET", "/jobs/{id}/executions", role="read")
async def list_job_executions(
    caller: Caller, id: str, wanted: ExecutionFilter, paging: Paging
) -> ExecutionPage:
    """List one job's attempts, newest first."""
    return await caller.read(reads.list_for_job, id, wanted, paging)


@endpoint("POST", "/jobs/{id}/executions", role="schedule", idempotent=True)
async def run_again(caller: Caller, id: str, body: ManualAttempt) -> Ok:
    """Send a finished job again, or bring a retrying job's next attempt forward."""
    meant = None if body.execution_id is None else private_id(caller.project_id, body.execution_id)
    await caller.send(RunAgain(private_id(caller.project_id, id), body.triggered_by, meant))
    return Ok(True)

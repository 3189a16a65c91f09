"""A manual attempt at one job."""

from duecall.errors import BadRequest, Gone, NotFound
from duecall.shapes.base import Instant
from duecall.store.commands import RunAgain
from duecall.store.ledger import Ledger


def run_again(ledger: Ledger, command: RunAgain) -> None:
    job = ledger.jobs.get(command.job_id)
    if job is None:
        raise NotFound("Job not found")
    if job.shown_status in ("registered", "running"):
        raise BadRequest(
            f"The job is {job.shown_status}. "
            "Only one that has finished or is retrying takes a manual attempt."
        )
    if job.has_expired(ledger.now):
        at = Instant.at(job.expires_at or 0).text
        raise Gone(f"The job expired at {at}, and no attempt starts after that")
    job.run_again(command.triggered_by, ledger.now)

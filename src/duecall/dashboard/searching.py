"""Reads a list's URL as one of the API's filters. `q`, the search box, holds a key or an id."""

from duecall.dashboard.visit import Visit, shaped
from duecall.domain.ids import private_id
from duecall.shapes.queries import ExecutionFilter, JobFilter


def job_filter(visit: Visit) -> JobFilter:
    return shaped(_query(visit, "id"), JobFilter)


def execution_filter(visit: Visit) -> ExecutionFilter:
    return shaped(_query(visit, "jobId"), ExecutionFilter)


def _query(visit: Visit, id_field: str) -> dict[str, str]:
    query = visit.query
    if text := query.get("q"):
        # Keys are often UUIDs too, but only an id has the project's number in it.
        query[id_field if private_id(visit.caller.project_id, text) else "customKey"] = text
    return query

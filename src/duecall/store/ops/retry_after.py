"""Holds back the jobs with one origin and one set of tags, once their target has asked for it."""

from collections.abc import Sequence

from duecall.domain.retry_after import RAMP_MS, gate_name, hold_ms
from duecall.store.ledger import Ledger
from duecall.store.tables.running import EndedAttempt


def observe(ledger: Ledger, ended_attempts: Sequence[EndedAttempt]) -> None:
    """Shuts the gates that these responses ask to, and wakes those in which room has come free."""
    project, now = ledger.project, ledger.now
    if project.retry_after_until <= now:
        ended_attempts = [e for e in ended_attempts if e.outcome.http_status in (429, 503)]
    waits: dict[str, int] = {}
    for ended in ended_attempts:
        name = gate_name(ended.attempt.origin, ended.attempt.tag_list)
        hold = hold_ms(ended.outcome, ended.ended_at)
        if hold or project.retry_after_until > now:
            waits[name] = max(waits.get(name, 0), ended.ended_at + hold if hold else 0)
    for name, gate in ledger.gates.load(waits).items():
        if waits[name]:
            gate.keep_until, gate.last_count = max(gate.keep_until, waits[name] + RAMP_MS), 0
            project.retry_after_until = max(project.retry_after_until, gate.keep_until)
        if gate.oldest is not None:
            gate.due_at = max(gate.keep_until - RAMP_MS, now)

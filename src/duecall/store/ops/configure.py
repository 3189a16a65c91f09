"""Changes to a project's policies and settings."""

import secrets

from duecall.domain.alerts import ALERT_TAG, PendingAlert
from duecall.domain.gate import OUTAGE
from duecall.domain.policy import patched
from duecall.errors import Conflict, NotFound
from duecall.shapes.policies import RetryPolicy, TagPolicy
from duecall.store import commands as c
from duecall.store.ledger import Ledger
from duecall.store.ops.cancel import stop
from duecall.store.tables import policies

_MOST_SECRETS = 10


def patch_retry_policy(ledger: Ledger, command: c.PatchRetryPolicy) -> RetryPolicy:
    config = ledger.project.config
    config.retry = patched(config.retry, command.patch, RetryPolicy())
    return config.retry


def patch_tag_policy(ledger: Ledger, command: c.PatchTagPolicy) -> TagPolicy:
    db, project_id, blank = ledger.db, ledger.project.id, TagPolicy(tag=command.tag)
    policy = patched(policies.get(db, project_id, command.tag) or blank, command.patch, blank)
    policies.put(db, project_id, policy, ledger.next_id())
    _policy_changed(ledger, command.tag)
    return policy


def delete_tag_policy(ledger: Ledger, command: c.DeleteTagPolicy) -> None:
    if not policies.delete(ledger.db, ledger.project.id, command.tag):
        raise NotFound("Tag policy not found")
    _policy_changed(ledger, command.tag)


def _policy_changed(ledger: Ledger, tag: str) -> None:
    ledger.project.policies_version = secrets.randbits(62) + 1
    ledger.gates.wake_for_policy(tag, ledger.now)


def set_hold(ledger: Ledger, command: c.SetHold) -> None:
    ledger.project.config.hold_seconds = command.seconds
    for gate in ledger.gates.starting_with(OUTAGE):
        if command.seconds is None:
            gate.streak, gate.down_since = "", None
        if gate.oldest is not None:
            gate.due_at = ledger.now


def set_alerts(ledger: Ledger, command: c.SetAlerts) -> None:
    project = ledger.project
    if command.url != project.config.alerts_url:
        _cancel_alerts(ledger)
    project.config.alerts_url, project.config.alerts_origin = command.url, command.origin
    if command.url is None:
        project.pending_alert = PendingAlert(sent_at=project.pending_alert.sent_at)


def _cancel_alerts(ledger: Ledger) -> None:
    """One is made a minute at most, and expires in an hour, so only the latest can be waiting."""
    sql = "SELECT id FROM job_tags WHERE project_id = ? AND tag = ? ORDER BY id DESC LIMIT 100"
    for job in ledger.jobs.load(n for (n,) in ledger.db.rows(sql, ledger.project.id, ALERT_TAG)):
        stop(ledger, job)


def add_secret(ledger: Ledger, command: c.AddSecret) -> int:
    live = ledger.project.config.secrets
    if len(live) >= _MOST_SECRETS:
        raise Conflict(f"A project has at most {_MOST_SECRETS} signing secrets; delete one first")
    number = ledger.next_id()
    live[number] = command.secret
    return number


def delete_secret(ledger: Ledger, command: c.DeleteSecret) -> None:
    if ledger.project.config.secrets.pop(command.id, None) is None:
        raise NotFound("Signing secret not found")

"""Changes to a project's policies and settings."""

import secrets

from msgspec import UNSET, UnsetType, to_builtins

from duecall.domain.ids import public_id
from duecall.domain.policy import patched, patched_tag_policy
from duecall.errors import Conflict, NotFound
from duecall.shapes.policies import RetryPolicy, TagPolicy
from duecall.store import commands as c
from duecall.store.ledger import Ledger
from duecall.store.ops import ordering
from duecall.store.ops.credentials import encrypted
from duecall.store.tables import policies
from duecall.store.tables.limits import check_room

_MOST_SECRETS = 10


def patch_retry_policy(ledger: Ledger, command: c.PatchRetryPolicy) -> RetryPolicy:
    config = ledger.project.config
    policy = patched(config.retry, command.patch, RetryPolicy())
    if policy != config.retry:
        _check_unchanged(config.retry, command.patch.if_unchanged)
        ledger.history.note("retry_policy_set", details=_changes(config.retry, policy))
    config.retry, config.retry_chosen = policy, True
    return policy


def patch_tag_policy(ledger: Ledger, command: c.PatchTagPolicy) -> TagPolicy:
    db, project_id = ledger.db, ledger.project.id
    stored = policies.get(db, project_id, command.tag)
    policy = patched_tag_policy(stored or TagPolicy(tag=command.tag), command.patch)
    if policy != stored:
        _check_unchanged(stored, command.patch.if_unchanged)
        if stored is None and ledger.project.limits:
            check_room(db, project_id, "tag_policies")
        was_ordered = bool(ledger.policies.ordered([command.tag]))
        policies.put(db, project_id, policy, ledger.next_id())
        _policy_changed(ledger, command.tag, was_ordered=was_ordered)
        changes = _changes(stored or TagPolicy(tag=command.tag), policy)
        ledger.history.note("tag_policy_set", command.tag, details=changes)
    return policy


def delete_tag_policy(ledger: Ledger, command: c.DeleteTagPolicy) -> None:
    db, project_id = ledger.db, ledger.project.id
    if command.if_unchanged is not None:
        _check_unchanged(policies.get(db, project_id, command.tag), command.if_unchanged)
    was_ordered = bool(ledger.policies.ordered([command.tag]))
    if not policies.delete(db, project_id, command.tag):
        raise NotFound("Tag policy not found")
    ledger.history.note("tag_policy_deleted", command.tag)
    _policy_changed(ledger, command.tag, was_ordered=was_ordered)


def _changes(old: RetryPolicy, new: RetryPolicy) -> dict[str, object]:
    """Returns the new values of the fields that differ, under their names in the API."""
    before, after = to_builtins(old), to_builtins(new)
    return {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}


def _check_unchanged(stored: RetryPolicy | None, as_read: RetryPolicy | UnsetType | None) -> None:
    """Refuses a change to a policy that is no longer as the caller read it. None is no policy."""
    if as_read is not UNSET and stored != as_read:
        event = "deleted" if stored is None else "created" if as_read is None else "changed"
        raise Conflict(f"The policy was {event} in the meantime, so nothing was saved")


def _policy_changed(ledger: Ledger, tag: str, *, was_ordered: bool) -> None:
    """Brings the waiting jobs of a tag or pattern under its new policy."""
    ledger.project.policies_version = secrets.randbits(62) + 1
    ledger.gates.wake_for_policy(tag, ledger.now)
    ordering.follow_policy(ledger, tag, was_ordered=was_ordered)


def add_secret(ledger: Ledger, command: c.AddSecret) -> int:
    live = ledger.project.config.secrets
    if len(live) >= _MOST_SECRETS:
        raise Conflict(f"A project has at most {_MOST_SECRETS} signing secrets; delete one first")
    number = ledger.next_id()
    live[number] = encrypted(ledger, command.secret)
    ledger.history.note("signing_secret_created", public_id(ledger.project.id, number))
    return number


def delete_secret(ledger: Ledger, command: c.DeleteSecret) -> None:
    if ledger.project.config.secrets.pop(command.id, None) is None:
        raise NotFound("Signing secret not found")
    ledger.history.note("signing_secret_deleted", public_id(ledger.project.id, command.id))

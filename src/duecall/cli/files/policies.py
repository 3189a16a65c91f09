"""The policies of a schedule file: `retryPolicy` and `tagPolicies`."""

from dataclasses import dataclass
from typing import Any

from msgspec import UNSET, Raw
from msgspec.structs import fields

from duecall.api.reading.decoding import entry_from_json
from duecall.cli.files.formats import Path
from duecall.cli.files.values import Values, to_json
from duecall.errors import BadRequest, shown
from duecall.shapes.policies import RetryFieldsPatch, RetryPolicyPatch, TagPolicyPatch

POLICY_KEYS = ("retryPolicy", "tagPolicies")

# A deploy must not undo a pause that somebody set during an incident.
_KEPT_UNLESS_WRITTEN = ("paused",)


@dataclass
class WrittenPolicy:
    """A policy as a file wants it."""

    tag: str | None
    """None for the project's retry policy."""
    changes: dict[str, Any]
    """The client's keywords that make a policy equal to it. Those left out of it are None."""
    path: Path


def read_policies(document: dict[str, Any], values: Values) -> list[WrittenPolicy]:
    """Returns a file's policies. What is wrong with them is added to `values.faults`."""
    found = []
    if (retry := document.get("retryPolicy")) not in (None, ""):
        path: Path = ("retryPolicy",)
        found.append(WrittenPolicy(None, _changes(retry, RetryPolicyPatch, path, values), path))
    by_tag = document.get("tagPolicies") or {}
    if not isinstance(by_tag, dict):
        cause = "expected each tag as a key, with the fields of its policy under it"
        values.faults.append((("tagPolicies",), cause))
        return found
    tags = set()
    for written, policy in by_tag.items():
        path, tag = ("tagPolicies", written), written.strip()
        if tag in tags:
            values.faults.append((path, f"{shown(tag)} has a policy already"))
        tags.add(tag)
        found.append(WrittenPolicy(tag, _changes(policy, TagPolicyPatch, path, values), path))
    return found


def _changes(
    written: object, shape: type[RetryFieldsPatch], path: Path, values: Values
) -> dict[str, Any]:
    converted = values.convert(written, path)
    try:
        patch = entry_from_json(Raw(to_json(converted)), shape)
    except BadRequest as error:
        causes = [((*path, *problem.steps), problem.message) for problem in error.problems]
        values.faults += causes or [(path, error.message)]
        return {}
    changes = {field.name: getattr(patch, field.name) for field in fields(shape)}
    if changes.pop("if_unchanged") is not UNSET:
        values.faults.append(((*path, "ifUnchanged"), "it has no place in a file"))
    return {
        name: None if value is UNSET else value
        for name, value in changes.items()
        if value is not UNSET or name not in _KEPT_UNLESS_WRITTEN
    }

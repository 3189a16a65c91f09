"""Reading the items of `/bulk` and `/declare`. A refusal lists every bad one by its position."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from msgspec import Raw

from duecall.api.reading.decoding import from_json
from duecall.domain.forwarding import forwarded
from duecall.domain.ids import private_id
from duecall.domain.intake import (
    METHODS_WITH_BODY,
    MOST_PROBLEMS,
    Intake,
    check_expiry,
    invalid_items,
)
from duecall.domain.trigger import Draft
from duecall.errors import BadRequest, DuecallError, shown
from duecall.shapes.triggers import Item, Reference
from duecall.store.commands import Named

T = TypeVar("T")
R = TypeVar("R")

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NOT_IN_A_VALUE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_JSON = (b"content-type", b"application/json")


class ItemReader:
    """Reads the lists of one call. `finish` refuses the call if any item was bad."""

    def __init__(self, intake: Intake, project_id: int, now: int) -> None:
        self._intake, self._project_id, self._now = intake, project_id, now
        self._problems: list[str] = []
        self._positions: dict[str | int, tuple[str, int]] = {}
        self._position = ("", 0)

    def read(
        self, name: str, raws: Sequence[Raw], shape: type[T], use: Callable[[T], R]
    ) -> list[R]:
        found = []
        for position, raw in enumerate(raws):
            if len(self._problems) >= MOST_PROBLEMS:
                break
            self._position = (name, position)
            try:
                found.append(use(from_json(raw, shape)))
            except DuecallError as error:
                whole = bytes(raw)[:1] != b"{"
                why = error.message.removeprefix("body") if whole else f".{error}"
                self._problems.append(f"{name}[{position}]{why}")
        return found

    def finish(self) -> None:
        if self._problems:
            raise invalid_items(self._problems)

    def upsert(self, item: Item) -> Draft:
        return check_expiry(self._draft(item))

    def _draft(self, item: Item) -> Draft:
        draft = draft_of(self._intake, item, self._now)
        if (key := draft.trigger.custom_key) is not None:
            self._only_once(key, "customKey", key)
        return draft

    def keyed_draft(self, item: Item) -> Draft:
        if item.custom_key is None:
            raise BadRequest("customKey: it is required")
        return self._draft(item)

    def named(self, reference: Reference) -> Named:
        key, trigger_id = reference.custom_key, reference.trigger_id
        named = name_of(self._intake, self._project_id, key, trigger_id, ("customKey", "triggerId"))
        if named.custom_key is not None:
            self._only_once(named.custom_key, "customKey", key)
        elif named.id:
            self._only_once(named.id, "triggerId", trigger_id)
        return named

    def _only_once(self, identity: str | int, field: str, written: str | None) -> None:
        first = self._positions.setdefault(identity, self._position)
        if first != self._position:
            raise BadRequest(f"{field}: {shown(written)} is also in {first[0]}[{first[1]}]")


def name_of(
    intake: Intake, project_id: int, key: str | None, trigger_id: str | None, fields: Sequence[str]
) -> Named:
    if key is not None and trigger_id is None:
        return Named(intake.name(key, fields[0]), 0)
    if trigger_id is not None and key is None:
        return Named(None, private_id(project_id, trigger_id.strip()))
    raise BadRequest(f"{fields[0]}: give exactly one of {fields[0]} and {fields[1]}")


def draft_of(intake: Intake, item: Item, now: int) -> Draft:
    url, method = item.url.strip(), item.method.strip().upper()
    origin = intake.origin(url)
    intake.method(method)
    body, is_json = _body(item)
    if body and method not in METHODS_WITH_BODY:
        raise BadRequest(f"body: a {method} request has none; use {', '.join(METHODS_WITH_BODY)}")
    intake.body_size(len(body))
    headers, size = forwarded(_headers(item.headers)) if item.headers else ((), 0)
    if is_json and all(name != b"content-type" for name, _ in headers):
        headers += (_JSON,)
    intake.header_size(size)
    draft = intake.draft(
        now,
        method=method,
        url=url,
        origin=origin,
        headers=headers,
        when=item.scheduled_at.strip(),
        timezone=item.timezone,
        custom_key=item.custom_key,
        tags=intake.tags(item.tags) if item.tags else (),
        title=item.title,
        retry=item.retry,
        run_missed=item.run_missed,
        expires=item.expires_at,
    )
    draft.attach(body)
    return draft


def _body(item: Item) -> tuple[bytes, bool]:
    """The bytes to send, and whether they are JSON, which is sent exactly as it was written."""
    written = bytes(item.body)
    if written in (b"", b"null"):
        return item.body_base64 or b"", False
    if item.body_base64 is not None:
        raise BadRequest("body: give at most one of body and bodyBase64")
    if written[:1] == b'"':
        return from_json(written, str).encode(), False
    return written, True


def _headers(given: Mapping[str, str | list[str]]) -> list[tuple[bytes, bytes]]:
    pairs = []
    for name, values in given.items():
        if not _HEADER_NAME.fullmatch(name):
            raise BadRequest(f"headers: {shown(name)} is not a header's name")
        if name.lower().startswith("ttr-"):
            raise BadRequest(f"headers: {shown(name)} is never forwarded; use the item's fields")
        for value in [values] if isinstance(values, str) else values:
            if _NOT_IN_A_VALUE.search(value := value.strip(" \t")):
                raise BadRequest(f"headers: the value of {name} has a control character")
            pairs.append((name.lower().encode(), value.encode()))
    return pairs

"""The checks between what a caller wrote and a `Draft`, whichever way it came in."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from duecall.domain.cron import parse_cron
from duecall.domain.cron_syntax import is_cron
from duecall.domain.generator import Generator
from duecall.domain.guard import Guard
from duecall.domain.job import Job, expiry
from duecall.domain.target import check_url
from duecall.domain.trigger import Draft, Headers, Trigger
from duecall.domain.when import LAST_INSTANT, counts_from_scheduled, parse_instant
from duecall.domain.zones import find_zone
from duecall.errors import BadRequest, PayloadTooLarge, Problem, shown
from duecall.settings import Settings
from duecall.shapes.policies import Retry

METHODS_WITH_BODY = ("POST", "PUT", "PATCH", "DELETE")
METHODS = (*METHODS_WITH_BODY, "GET", "HEAD", "OPTIONS")
PAST_DATED_MS = 60_000
MOST_PROBLEMS = 50
"""Reading a call stops at this many bad items, since some faults take long to find."""

_TAG = re.compile(r"[\w.:/@-]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Intake:
    """A refusal names its field as an item does, unless `names` has another name for it."""

    def __init__(self, settings: Settings, guard: Guard, names: Mapping[str, str] = {}) -> None:
        self._settings, self._guard, self._names = settings, guard, names
        last = f"{settings.max_year:04}-12-31T23:59:59.999Z"
        self._last = parse_instant(last, 0) if settings.max_year < 9999 else LAST_INSTANT

    def refusal(self, field: str, why: object) -> BadRequest:
        return BadRequest.at(field, why).named(self._names)

    def origin(self, url: str) -> str:
        size, most = len(url.encode()), self._settings.max_url_bytes
        if size > most:
            raise self.refusal("url", f"it has {size:,} bytes, and at most {most:,} are accepted")
        try:
            return check_url(url, self._guard)
        except BadRequest as error:
            raise self.refusal("url", error) from None

    def tags(self, written: Iterable[str]) -> tuple[str, ...]:
        tags = tuple(dict.fromkeys(filter(None, map(str.strip, written))))
        if len(tags) > (most := self._settings.max_tags):
            raise self.refusal("tags", f"there are {len(tags)}, and at most {most} are accepted")
        for tag in tags:
            self.tag(tag, "tags")
        return tags

    def tag(self, tag: str, field: str) -> None:
        most = self._settings.max_tag_length
        if len(tag) > most or not _TAG.fullmatch(tag):
            accepted = f"up to {most} letters, digits and _ - . : / @"
            raise self.refusal(field, f"{shown(tag)} is not a tag; a tag has {accepted}")

    def name(self, written: str, field: str = "customKey") -> str:
        """A custom key, or anything else that callers look things up by."""
        name, most = written.strip(), self._settings.max_key_length
        if not 0 < len(name) <= most or _CONTROL.search(name):
            accepted = f"1 to {most} characters, none of them a control character"
            raise self.refusal(field, f"{shown(written)} is not accepted; it takes {accepted}")
        return name

    def method(self, method: str) -> None:
        if method not in METHODS:
            raise self.refusal("method", f"{shown(method)} is not one of {', '.join(METHODS)}")

    def body_size(self, size: int) -> None:
        if size > (most := self._settings.max_body_bytes):
            raise PayloadTooLarge(f"body: it has over {most:,} bytes, the most that is accepted")

    def header_size(self, size: int) -> None:
        if size > (most := self._settings.max_header_bytes):
            why = f"they have {size:,} bytes, and at most {most:,} are accepted"
            raise PayloadTooLarge(f"headers: {why}")

    def draft(
        self,
        now: int,
        *,
        method: str,
        url: str,
        origin: str,
        headers: Headers,
        when: str,
        timezone: str | None,
        custom_key: str | None,
        tags: tuple[str, ...],
        title: str | None,
        retry: Retry | None,
        run_missed: bool,
        expires: str | None,
    ) -> Draft:
        """The rest of the checks. Then `attach` the body to the draft, if there is one."""
        if title and len(title) > (most := self._settings.max_key_length):
            raise self.refusal("title", f"{shown(title)} is longer than {most} characters")
        if timezone is not None:
            try:
                find_zone(timezone)
            except BadRequest as error:
                raise self.refusal("timezone", error) from None
        recurring = is_cron(when)
        at = self._first_firing(when, recurring, timezone, now)
        trigger = Trigger(
            method,
            url,
            origin,
            headers,
            when,
            recurring,
            None if custom_key is None else self.name(custom_key),
            tags,
            title or None,
            retry,
            timezone,
            run_missed,
            expires,
            None if expires is None else self._fixed_expiry(expires, timezone, at, now),
        )
        return Draft(trigger, b"", at, at < now - PAST_DATED_MS)

    def moved(self, existing: Job | Generator, key: str | None, when: str, now: int) -> Draft:
        """The same trigger at another time."""
        trigger, recurring = existing.trigger, isinstance(existing, Generator)
        if is_cron(when) != recurring:
            kind, takes = ("recurring", "cron(...)") if recurring else ("one-shot", "a time")
            raise self.refusal("scheduledAt", f"the trigger is {kind}, so a move takes {takes}")
        trigger = replace(trigger, when=when, recurring=recurring, custom_key=key)
        at = self._first_firing(when, recurring, trigger.timezone, now)
        return check_expiry(Draft(trigger, None, at, at < now - PAST_DATED_MS))

    def _first_firing(self, when: str, recurring: bool, timezone: str | None, now: int) -> int:
        try:
            if recurring:
                at = parse_cron(when, timezone).next_after(now)
            else:
                at = parse_instant(when, now, timezone)
        except BadRequest as error:
            raise self.refusal("scheduledAt", error) from None
        if at is None or at > self._last:
            year = self._settings.max_year
            raise self.refusal("scheduledAt", f"{shown(when)} is after the year {year}")
        return at

    def _fixed_expiry(self, expires: str, timezone: str | None, at: int, now: int) -> int | None:
        try:
            expires_at = parse_instant(expires, now, timezone, scheduled=at)
        except BadRequest as error:
            raise self.refusal("expiresAt", error) from None
        return None if counts_from_scheduled(expires) else expires_at


def check_expiry(draft: Draft, field: str = "expiresAt") -> Draft:
    """Apart from the other checks, because a call that only repeats an earlier one is spared it."""
    trigger = draft.trigger
    if trigger.expires is not None and (expiry(trigger, draft.at) or 0) <= draft.at:
        why = f"{shown(trigger.expires)} is not after the scheduled time, so nothing would fire"
        raise BadRequest.at(field, why)
    return draft


def invalid_items(problems: Sequence[Problem | str]) -> BadRequest:
    """The refusal of a whole call. Each problem starts with its item's position."""
    count = "1 item is" if len(problems) == 1 else f"{len(problems):,} items are"
    count = f"At least {count}" if len(problems) >= MOST_PROBLEMS else count
    listed = "; ".join(map(str, problems[:20]))
    message = f"{count} invalid, so nothing was written. {listed}"
    return BadRequest(message, [p for p in problems if isinstance(p, Problem)])

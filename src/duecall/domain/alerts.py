"""What a project is told about, and when: at most one message a minute."""

from typing import Literal

import msgspec
from msgspec import Struct

from duecall.domain.notices import ALERT_TAG as ALERT_TAG
from duecall.domain.trigger import Trigger
from duecall.shapes.policies import Retry
from duecall.wording import counted

_SPACING_MS = 60_000
_MOST_EVENTS = 50
_MOST_NAMED = 5
_GATHERING_MS = 1000
_RETRY = Retry(max_attempts=5, initial_delay_seconds=60, retry_on="non_2xx")
_MARKUP = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


class Event(Struct, omit_defaults=True):
    type: Literal["dead_letters", "outage_started", "outage_ended", "quota"]
    origin: str | None = None
    count: int | None = None
    percent: int | None = None
    limit: int | None = None
    cause: Literal["nothing_waiting", "hold_off"] | None = None
    """Why an outage ended, if not by a recovery."""

    def sentence(self) -> str:
        match self.type:
            case "dead_letters":
                return f"{counted(self.count or 0, 'new dead letter')}."
            case "outage_started":
                return f"{self.origin} is down, and its jobs are being held."
            case "outage_ended" if self.cause == "nothing_waiting":
                return f"{self.origin} is no longer watched, since no job waits for it."
            case "outage_ended" if self.cause == "hold_off":
                return f"{self.origin} is no longer held, since the hold was turned off."
            case "outage_ended":
                return f"{self.origin} is back, and its jobs are going out."
            case "quota":
                return f"{self.percent}% of the monthly quota of {self.limit:,} is used."


class PendingAlert(Struct, omit_defaults=True):
    """What has happened since the last alert."""

    events: list[Event] = []
    left_out: int = 0
    dead_letters: int = 0
    due_at: int | None = None
    sent_at: int = 0
    named_ids: list[int] = []
    """The execution ids of the first few dead letters."""

    def add_dead_letter(self, execution_id: int, now: int) -> None:
        """Counts a dead letter. The alert waits a moment, since they seldom come alone."""
        self.dead_letters += 1
        if len(self.named_ids) < _MOST_NAMED:
            self.named_ids.append(execution_id)
        self.tell_by(now + _GATHERING_MS)

    def add(self, event: Event, now: int) -> None:
        if len(self.events) < _MOST_EVENTS or event.type == "outage_ended":
            self.events.append(event)
        else:
            self.left_out += 1
        self.tell_by(now)

    def tell_by(self, at: int) -> None:
        at = max(at, self.sent_at + _SPACING_MS)
        self.due_at = at if self.due_at is None else min(self.due_at, at)

    def message(self, project_name: str) -> bytes | None:
        """The alert's body. Chat services show `text`, and read `<...>` in it as markup."""
        events = list(self.events)
        if self.dead_letters > 0:
            events.append(Event("dead_letters", count=self.dead_letters))
        if not events:
            return None
        sentences = [event.sentence() for event in events]
        if self.left_out:
            sentences.append(f"{self.left_out:,} more events are left out.")
        text = f"duecall, project {project_name}: {' '.join(sentences)}".translate(_MARKUP)
        return msgspec.json.encode({"text": text, "project": project_name, "events": events})


def alert_trigger(url: str, origin: str) -> Trigger:
    """It expires, so that alerts cannot pile up behind a URL that is down."""
    return Trigger(
        "POST",
        url,
        origin,
        ((b"content-type", b"application/json"),),
        "now",
        tags=(ALERT_TAG,),
        title="Alert",
        retry=_RETRY,
        expires="scheduled | add 1h",
    )

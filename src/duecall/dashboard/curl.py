"""A trigger as the `curl` command that schedules it."""

from shlex import quote

import msgspec

from duecall.api.schedule import FIELD_HEADERS, RETRY_HEADERS
from duecall.domain.trigger import Draft


def curl_command(base_url: str, draft: Draft) -> str:
    trigger, body = draft.trigger, (draft.body or b"").decode()
    fields = {
        "url": trigger.url,
        "scheduledAt": trigger.when,
        "timezone": trigger.timezone,
        "customKey": trigger.custom_key,
        "title": trigger.title,
        "tags": ",".join(trigger.tags),
        "runMissed": "true" if trigger.run_missed else None,
        "expiresAt": trigger.expires,
    }
    headers = [f"{FIELD_HEADERS[name]}: {value}" for name, value in fields.items() if value]
    for name, value in (msgspec.to_builtins(trigger.retry) or {}).items():
        if value is not None:
            headers.append(f"{RETRY_HEADERS[name]}: {str(value).lower()}")
    # To curl, "name;" is an empty header, and "name:" is none in place of its own.
    headers += [(n + b": " + v if v else n + b";").decode() for n, v in trigger.headers]
    added_by_curl = ["accept", "user-agent", *(["content-type"] if body else [])]
    headers += [f"{name}:" for name in added_by_curl if name.encode() not in dict(trigger.headers)]
    method = "--head" if trigger.method == "HEAD" else f"-X {trigger.method}"
    lines = [
        f"curl {method} {quote(f'{base_url}/schedule')}",
        '-H "ttr-api-key: $DUECALL_API_KEY"',
        *(f"-H {quote(header)}" for header in headers),
        *([f"--data-raw {quote(body)}"] if body else []),
    ]
    return " \\\n  ".join(lines)

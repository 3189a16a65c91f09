"""Whether a reply that a page shows is true of the reply that came."""

import json
import re

_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_INSTANT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
# Examples write their fixed times from this year on. An earlier one stands for "around now".
_FIXED_FROM = "2040"


def last_json(output):
    """The last of the JSON values that an example printed, one after another."""
    rest, value = output.strip(), None
    while rest:
        value, end = json.JSONDecoder().raw_decode(rest)
        rest = rest[end:].lstrip()
    return value


def differences(shown, real, path="reply"):
    """A page may leave out an object's fields, and write `...` in a string for any text."""
    if isinstance(shown, dict) and isinstance(real, dict):
        for name, value in shown.items():
            if name in real:
                yield from differences(value, real[name], f"{path}.{name}")
            else:
                yield f"{path} has no {name}"
    elif isinstance(shown, list) and isinstance(real, list) and len(shown) == len(real):
        for n, pair in enumerate(zip(shown, real, strict=True)):
            yield from differences(*pair, f"{path}[{n}]")
    elif not _same(shown, real):
        yield f"{path} is {real!r}, and the page shows {shown!r}"


def _same(shown, real):
    if type(shown) is not type(real):
        return False
    return re.fullmatch(_pattern(shown), real) if isinstance(shown, str) else shown == real


def _pattern(shown):
    if re.fullmatch(_ID, shown):
        return _ID
    if re.fullmatch(_INSTANT, shown) and shown < _FIXED_FROM:
        return _INSTANT
    return ".*".join(map(re.escape, shown.split("...")))

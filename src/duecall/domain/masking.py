"""Headers and URLs as replies, pages and logs show them: without credentials."""

import re
from collections.abc import Iterable

MASK = "***"

_CREDENTIAL = re.compile(
    r"auth(?!or(?!i[sz]ation))|cookie|key|token|secret|passw|credential|jwt|session"
)
_PASSWORD = re.compile(r"^([^/?#]*//(?:[^/?#:]*:(?=[^/?#]+@))?)[^/?#]*@")


def mask_url(url: str) -> str:
    """A user's name with no password is a key, as many APIs take one."""
    return _PASSWORD.sub(rf"\1{MASK}@", url) if "@" in url else url


def mask_headers(headers: Iterable[tuple[bytes, bytes]]) -> dict[str, str | list[str]]:
    """By lowercase name. A name that is repeated has a list of its values, in order."""
    values: dict[str, list[str]] = {}
    for raw_name, value in headers:
        name = raw_name.decode(errors="replace").lower()
        text = MASK if _CREDENTIAL.search(name) else value.decode(errors="replace")
        values.setdefault(name, []).append(text)
    return {name: texts if len(texts) > 1 else texts[0] for name, texts in values.items()}


def parse_header_lines(raw: bytes) -> list[tuple[bytes, bytes]]:
    """A response's header lines as pairs with lowercase names. Folded lines are joined."""
    lines = re.sub(rb"\r?\n[ \t]+", b" ", raw).split(b"\n")
    parts = (line.partition(b":") for line in lines)
    return [(name.strip().lower(), value.strip()) for name, colon, value in parts if colon]

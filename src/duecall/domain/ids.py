"""Ids: 63-bit integers that grow with time inside a project, and UUIDs outside.

A row's id is its time of creation in milliseconds, then a 15-bit counter. In public it is a
UUIDv7 whose random bits are the project's number. So keys are small and append in order, yet no
two projects, even on different servers, show the same id.
"""

import re
import secrets

_COUNTER_BITS = 15
_PROJECT_BITS = 48
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LAST_ID = 2**63 - 1


def new_project_id() -> int:
    return secrets.randbits(_PROJECT_BITS)


def first_id_at(ms: int) -> int:
    return min(max(ms, 0) << _COUNTER_BITS, _LAST_ID)


def created_at(row_id: int) -> int:
    return row_id >> _COUNTER_BITS


def public_id(project_id: int, row_id: int) -> str:
    """The UUID of a row. A project's own is that of its row 0."""
    ms, high, low = row_id >> _COUNTER_BITS, row_id >> 3 & 0xFFF, row_id & 7
    packed = ms << 80 | (0x7000 | high) << 64 | (0x8000 | low) << 48 | project_id
    text = packed.to_bytes(16).hex()
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"


def private_id(project_id: int, text: str) -> int:
    """The row that a UUID names, or 0, which no row has, if it is not one of this project's."""
    if not _UUID.fullmatch(text):
        return 0
    packed = int(text.replace("-", ""), 16)
    row_id = (packed >> 80) << _COUNTER_BITS | (packed >> 64 & 0xFFF) << 3 | packed >> 48 & 7
    return row_id if public_id(project_id, row_id) == text.lower() else 0

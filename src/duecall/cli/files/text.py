"""What both kinds of file share: UTF-8 text, and JSON that can mean only one thing."""

import json
import re
from collections import Counter
from decimal import Decimal
from io import TextIOWrapper
from typing import Any, BinaryIO, NoReturn

from duecall.cli.files.problems import Malformed, bad_syntax
from duecall.errors import shown

TOO_BIG = "a value is nested too deeply, or a number is too large"

_ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")
_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")


def as_text(file: BinaryIO) -> TextIOWrapper:
    """Bytes that are not UTF-8 are let through, so that `check_text` can name their line."""
    return TextIOWrapper(file, "utf-8-sig", "surrogateescape")


def check_text(text: str, first_line: int = 1) -> None:
    if found := _NOT_TEXT.search(text):
        line = first_line + text.count("\n", 0, found.start())
        raise Malformed(line, "this is not UTF-8 text; save the file as UTF-8")


def twice(name: str) -> str:
    return f"{shown(name)} is given twice; keep one"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise Malformed(None, twice(Counter(name for name, _ in pairs).most_common(1)[0][0]))
    return fields


def _not_a_number(word: str) -> NoReturn:
    raise Malformed(None, f"{word} is not JSON; write a number, or null")


_decode = json.JSONDecoder(
    object_pairs_hook=_unique, parse_float=Decimal, parse_constant=_not_a_number
).decode


def read_json(text: str) -> Any:
    """A fraction is read as a `Decimal`, which keeps its digits."""
    for escape in _ESCAPE.finditer(text) if "\\u" in text else ():
        if escape[1]:
            line = text.count("\n", 0, escape.start()) + 1
            raise Malformed(line, f"{escape[0]} is half of a surrogate pair, and no character")
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise bad_syntax("JSON", text, error.lineno, cause) from None
    except (ArithmeticError, RecursionError, ValueError):
        raise Malformed(None, TOO_BIG) from None

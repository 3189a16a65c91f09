"""The three formats of a schedule file: how each is read, and on which line a value stands."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

from duecall.cli.files.problems import Malformed, Problem, bad_syntax
from duecall.cli.files.text import read_json
from duecall.cli.files.yaml_nodes import read_yaml, yaml_line

Path = Sequence[str | int]


class Format(NamedTuple):
    read: Callable[[str], object]
    line_of: Callable[[str, Path], int | None]


def _read_json(text: str) -> object:
    try:
        return read_json(text) if text.strip() else None
    except Malformed as error:
        fault = error.problem
    # Where the decoder gave no line, it is the first by whose end the same fault shows.
    lines = text.split("\n")
    line = fault.line or bisect_left(
        range(len(lines)), True, key=lambda count: _fault("\n".join(lines[:count])) == fault
    )
    raise Malformed(line, fault.cause)


def _fault(text: str) -> Problem | None:
    try:
        read_json(text)
    except Malformed as error:
        return error.problem
    return None


def _read_toml(text: str) -> object:
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        cause = re.sub(r"\(at line \d+, (.*)\)$", r"at \1", str(error))
        raise bad_syntax("TOML", text, int(line[1]) if line else None, cause) from None


def _toml_line(text: str, path: Path) -> int | None:
    """`tomllib` keeps no positions, so this looks for the `[[items]]` line and the key under it."""
    start, end = 0, len(text)
    if len(path) > 1 and isinstance(path[1], int):
        heads = [head.start() for head in re.finditer(r"(?m)^[ \t]*\[\[\s*items\s*]]", text)]
        if path[1] < len(heads):
            start, end = [*heads, end][path[1] : path[1] + 2]
            path = path[2:]
        else:
            path = path[:1]
    for step in path:
        key = re.compile(rf"""(?m)^[ \t]*\[*(items\.)?["']?{re.escape(str(step))}["']?\s*[=.\]]""")
        start = found.start() if (found := key.search(text, start, end)) else start
    return text.count("\n", 0, start) + 1


FORMATS = {
    "toml": Format(_read_toml, _toml_line),
    "yaml": Format(read_yaml, yaml_line),
    "json": Format(_read_json, yaml_line),
}

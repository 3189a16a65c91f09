"""The three formats of a schedule file: how each is read."""

import re
import tomllib
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

from duecall.cli.files.faults import bad_syntax
from duecall.cli.files.text import read_json
from duecall.cli.files.yaml_nodes import read_yaml, yaml_line

Path = Sequence[str | int]
"""The way to a value, such as `("items", 3, "url")`."""


class Format(NamedTuple):
    read: Callable[[str], object]
    line_of: Callable[[str, Path], int | None] | None = None
    """Finds the line of a value. Only YAML's parser keeps positions."""


def _read_json(text: str) -> object:
    return read_json(text) if text.strip() else None


def _read_toml(text: str) -> object:
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        cause = re.sub(r"\(at line \d+, (.*)\)$", r"at \1", str(error))
        raise bad_syntax("TOML", text, int(line[1]) if line else None, cause) from None


FORMATS = {
    "toml": Format(_read_toml),
    "yaml": Format(read_yaml, yaml_line),
    "json": Format(_read_json),
}

"""Turns what a schedule file holds into an item of the API. Each field decides its value's type."""

import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal

import msgspec

from duecall.cli.files.formats import Path
from duecall.cli.files.yaml_nodes import Bare
from duecall.errors import shown

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^{}]*))?})?")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,4})?")
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Not scheduledAt: a time that was left blank must not mean "now".
_MAY_BE_BLANK = {("tags",), ("headers",)}
_SWITCH_FIELDS = {("runMissed",), ("retry", "jitter")}
_NUMBER_FIELDS = {("retry", n) for n in ("maxAttempts", "initialDelaySeconds", "maxDelaySeconds")}

to_json = msgspec.json.Encoder(decimal_format="number").encode


class Values:
    """Fills in `${NAME}`. What it cannot make sense of is left for the server to refuse."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self.problems: list[tuple[Path, str]] = []
        self.templates: dict[Path, str] = {}
        """Each value that has a variable, as it was written."""

    def convert(self, value: object, path: Path, field: Path = ()) -> object:
        """`path` leads to an item in the file, and `field` from there to `value`."""
        match value:
            case dict():
                return {
                    name: self.convert(inner, path, (*field, name))
                    for name, inner in value.items()
                    if inner is not None or (*field, name) not in _MAY_BE_BLANK
                }
            case list():
                return [self.convert(v, path, (*field, n)) for n, v in enumerate(value)]
            case None:
                return None
            case Decimal() if not value.is_finite():
                self.problems.append(((*path, *field), f"{value} is not a number that JSON has"))
                return None
        if field and field[0] == "body":
            return self._in_body(value, (*path, *field))
        text = self._expanded(_as_text(value), (*path, *field))
        if field in _SWITCH_FIELDS:
            return _SWITCHES.get(text.strip().lower(), text)
        if field in _NUMBER_FIELDS and _NUMBER.fullmatch(text.strip()):
            return Decimal(re.sub(r"\.0+$", "", text))  # Spreadsheets write 5 as 5.0.
        if field == ("tags",):
            return text.split(",")
        return text

    def _in_body(self, value: object, path: Path) -> object:
        """A body has no schema, so only what JSON itself would read as such is not text."""
        if isinstance(value, Bare):
            if value in ("true", "True", "TRUE", "false", "False", "FALSE"):
                return value.lower() == "true"
            if _NUMBER.fullmatch(value):
                return msgspec.Raw(str(value))
        return self._expanded(str(value), path) if isinstance(value, str) else value

    def _expanded(self, text: str, path: Path) -> str:
        def fill(found: re.Match[str]) -> str:
            name, default = found.groups()
            if found[0] == "$${":
                return "${"
            if name is None:
                written = shown(text[found.start() :])
                cause = (
                    f"{written} is not ${{NAME}} or ${{NAME:-default}}; for a plain ${{ write $${{"
                )
            elif (value := self._variables.get(name) or default) is None:
                # CI systems give a secret that is missing as an empty one.
                state = "empty" if name in self._variables else "not set"
                cause = f"the variable {name} is {state}; set it, or write ${{{name}:-default}}"
            elif re.search("[\udc80-\udcff]", value):
                cause = f"the variable {name} is not UTF-8 text"
            else:
                self.templates[path] = text
                return str(value)
            self.problems.append((path, cause))
            return ""

        return _VARIABLE.sub(fill, text)


def _as_text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)

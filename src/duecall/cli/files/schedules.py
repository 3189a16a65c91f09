"""A schedule file: `items`, and optionally their `scope`; or the list of items alone."""

import re
from collections.abc import Mapping
from io import StringIO
from typing import Any, BinaryIO

from msgspec import Raw

from duecall.cli.files.formats import Format, Path
from duecall.cli.files.problems import MOST_SHOWN, Malformed, Problem, refusal
from duecall.cli.files.text import TOO_BIG, as_text
from duecall.cli.files.values import Values, to_json
from duecall.client.batches import MAX_BYTES, MAX_ITEMS
from duecall.errors import shown

_TOO_MUCH = "too much for one scope; split it, or use `duecall import`"
# A value as `shown` quotes it: cut short, or whole.
_QUOTED = re.compile(r"""['"].{116}\.\.\.|(['"])(?:\\.|[^\\])*?\1""")


class Schedules:
    """`items` are for the server. `written` are the same before any variable was filled in."""

    def __init__(
        self, name: str, file: BinaryIO, format: Format, variables: Mapping[str, str]
    ) -> None:
        self._format = format
        self._root: Path = ()
        values = Values(variables)
        try:
            self._text = _read(file)
            scope, self.written = self._parts()
            self.scope = None if scope is None else str(values.convert(scope, ("scope",)))
            items = [values.convert(one, (*self._root, n)) for n, one in enumerate(self.written)]
        except Malformed as error:
            raise refusal(name, [error.problem]) from None
        except (ArithmeticError, RecursionError):
            raise refusal(name, [Problem(None, TOO_BIG)]) from None
        if values.problems:
            found = values.problems[:MOST_SHOWN]
            raise refusal(name, [Problem(self._line(path), cause) for path, cause in found])
        self._templates = values.templates
        self.items = [Raw(to_json(item)) for item in items]

    def place(self, index: int, cause: str) -> Problem:
        """Where the server's complaint about an item belongs. It starts with the field, if any."""
        path = (*self._root, index, *re.findall(r"[\w-]+", cause.partition(": ")[0]))
        if written := self._templates.get(path):  # What was filled in may be a secret.
            cause = _QUOTED.sub(lambda _: shown(written), cause, count=1)
        return Problem(self._line(path), cause)

    def _line(self, path: Path) -> int | None:
        return self._format.line_of(self._text, path)

    def _parts(self) -> tuple[object, list[dict[str, Any]]]:
        items, scope = self._format.read(self._text), None
        if isinstance(items, dict):
            for key in items:
                # `x-` keys are a place for YAML anchors, as in Compose files.
                if key not in ("scope", "items", "$schema") and not key.startswith("x-"):
                    cause = f"{shown(key)} is not known here; a file has items, and may have scope"
                    raise Malformed(self._line((key,)), cause)
            # Taken for the default scope, a blank one would cancel the triggers of another file.
            if isinstance(items.get("scope", ""), dict | list | None):
                raise Malformed(self._line(("scope",)), "scope must be one name")
            scope, items, self._root = items.get("scope"), items.get("items"), ("items",)
        if not isinstance(items, list | None):
            cause = "expected a list of items: [[items]] in TOML, a - before each in YAML"
            raise Malformed(self._line(self._root) or 1, cause)
        if len(items or ()) > MAX_ITEMS:
            raise Malformed(None, f"over {MAX_ITEMS:,} items is {_TOO_MUCH}")
        for index, item in enumerate(items or ()):
            if not isinstance(item, dict):
                cause = f"an item has fields such as customKey and url; this is {shown(item)}"
                raise Malformed(self._line((*self._root, index)), cause)
        return scope, items or []


def _read(file: BinaryIO) -> str:
    if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise Malformed(None, f"over 32 MiB is {_TOO_MUCH}")
    return StringIO(as_text(data), newline=None).read()

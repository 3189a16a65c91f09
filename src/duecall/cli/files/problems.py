"""What is wrong with a file, by line."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from duecall.cli.output import printable
from duecall.client.batches import POSITION
from duecall.errors import BadRequest, DuecallError

MOST_SHOWN = 20

# A parser names the symptom. These are the usual causes, as seen on its line or the last.
_SLIPS = [
    ("JSON TOML YAML", r"^```", "remove the ``` lines around the text"),
    ("JSON TOML YAML", "\u00a0", "there is a no-break space, which looks like a plain one"),
    ("JSON TOML", "[=:] *[\u201c\u2018]", "use straight quotes"),
    ("JSON", r"^[ \t]*(//|/\*|#)", "JSON has no comments"),
    ("JSON", r",\s*[]}]", "JSON allows no comma after the last entry"),
    ("YAML", r"^ *\t", "indent with spaces, not tabs"),
    ("YAML", r": (\$\{|[*@])", "put the value in quotes"),
]


class Problem(NamedTuple):
    line: int | None
    cause: str


class Malformed(Exception):
    """Reading cannot go on. Whoever knows the file's name turns this into a refusal."""

    def __init__(self, line: int | None, cause: str) -> None:
        self.problem = Problem(line, cause)


def bad_syntax(format: str, text: str, line: int | None, symptom: str) -> Malformed:
    """`line` is None for the end of the text. The line is not quoted: it may hold a secret."""
    lines = text.rstrip().split("\n")[:line]
    near = "\n".join(lines[-2:])
    causes = [c for formats, slip, c in _SLIPS if format in formats and re.search(slip, near, re.M)]
    return Malformed(len(lines), "; ".join([f"not valid {format}: {symptom}", *causes[:1]]))


def refusal(name: str, problems: Iterable[Problem]) -> BadRequest:
    """Lists problems as `file:line: cause`, which editors and terminals can jump to."""
    ordered = sorted(problems, key=lambda problem: problem.line or 0)
    lines = [f"{name}{f':{line}' if line else ''}: {cause}" for line, cause in ordered]
    if len(lines) >= MOST_SHOWN:
        lines[MOST_SHOWN:] = ["There may be more."]
    return BadRequest(
        "\n".join([f"{name} was refused; nothing was changed.", *map(printable, lines)])
    )


def located(error: DuecallError, place: Callable[[int, str], Problem]) -> list[Problem]:
    """The items that the server refused. `place` is given each one's position and cause."""
    _, *parts = POSITION.split(error.message)
    return [
        place(int(index), cause.lstrip(".: ").rstrip("; "))
        for index, cause in zip(parts[1::3], parts[2::3], strict=True)
    ]

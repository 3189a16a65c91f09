"""The options that the commands which call a server have in common."""

import re
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Protocol, get_args

import click

import duecall
from duecall.cli.environment import EnvironmentOption
from duecall.cli.output import print_json
from duecall.client import DEFAULT_URL
from duecall.errors import Unauthorized
from duecall.wording import counted

if TYPE_CHECKING:
    from duecall.shapes.queries import Matched

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_STEP = re.compile(r"(\d+(?:\.\d+)?)\s*([a-zA-Z]+)\s*")
_SPAN = re.compile(rf"([+-]?)((?:{_STEP.pattern})+)")


def options(*decorators: Decorator) -> Decorator:
    """Returns several options as one decorator, listed in the help in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def remote(command: Command) -> Command:
    """Adds `--json`, `--url` and `--api-key`, and passes `client` and `as_json`."""

    @options(
        click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs."),
        click.option(
            "--url",
            cls=EnvironmentOption,
            envvar="DUECALL_URL",
            default=DEFAULT_URL,
            show_default=True,
            show_envvar=True,
            metavar="URL",
            help="The server.",
        ),
        click.option(
            "--api-key",
            cls=EnvironmentOption,
            envvar="DUECALL_API_KEY",
            show_envvar=True,
            metavar="KEY",
            help="The project's key.",
        ),
    )
    @wraps(command)
    def connected(url: str, api_key: str | None, **values: object) -> None:
        if not api_key:
            raise Unauthorized("No API key: set DUECALL_API_KEY, or pass --api-key.")
        with duecall.Client(url, api_key, retries=2) as client:
            command(client, **values)

    return connected


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Returns the options that were not left out."""
    return {name: value for name, value in values.items() if value is not None}


def one_of(literal: object) -> click.Choice[str]:
    return click.Choice(get_args(literal))


def from_now(text: str, sign: str) -> str | None:
    """`1h30m` as the API writes it, if it is such a span. `sign` holds unless it has its own."""
    if not (span := _SPAN.fullmatch(text.strip())):
        return None
    steps = (f"add {span[1] or sign}{n}{unit}" for n, unit in _STEP.findall(span[2]))
    return " | ".join(["now", *steps])


def seconds(text: str) -> float:
    """An option's type: `90`, `90s` or `1h30m`. Not `1h30`, which could mean two things."""
    sizes = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
    if not re.fullmatch(r"\d+(\.\d+)?|(\d+(\.\d+)?\s*[smhdw]\s*)+", text):
        raise ValueError(f"{text!r} is not a duration such as 30s, 5m or 1h30m.")
    total = sum(float(n) * sizes[unit[0]] for n, unit in _STEP.findall(f"{text}s"))
    return int(total) if float(total).is_integer() else total


def _moment(text: str) -> str:
    return from_now(text, "-") or text


def filters(which: str) -> Decorator:
    """Returns the filters that jobs and executions share. `which` names the time they compare."""
    return options(
        click.option("--key", "custom_key", help="Only those with this custom key."),
        click.option("--tag", help="Only those with this tag."),
        click.option(
            "--since",
            type=_moment,
            metavar="TIME",
            help=f"{which} at or after this: an instant, 2h (ago) or +2h (ahead).",
        ),
        click.option("--until", type=_moment, metavar="TIME", help=f"{which} before this."),
    )


def listed(command: Command) -> Command:
    """Adds `--limit` and `--all`, and passes `limit`, which is None for all."""

    @click.option(
        "-n",
        "--limit",
        type=click.IntRange(0),
        default=20,
        show_default=True,
        metavar="N",
        help="How many to show.",
    )
    @click.option("--all", "everything", is_flag=True, help="Show all that match.")
    @wraps(command)
    def limited(limit: int, everything: bool, **values: object) -> None:
        command(limit=None if everything else limit, **values)

    return limited


swept = options(
    click.option("--rate", type=float, help="With filters: how many to do a second."),
    click.option("--dry-run", is_flag=True, help="With filters: only count what matches."),
    click.option("-y", "--yes", is_flag=True, help="With filters: do not ask first."),
)


class _Sweeper(Protocol):
    def __call__(self, *, dry_run: bool) -> "Matched": ...


def sweep(start: _Sweeper, verb: str, noun: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Counts what a filter matches, asks, and then starts on it."""
    matched = start(dry_run=dry_run or not yes)
    if matched.count and not dry_run and not yes:
        click.confirm(f"{verb} {counted(matched.count, noun)}?", abort=True, err=True)
        matched = start(dry_run=False)
    if as_json:
        print_json(matched)
    elif matched.sweep_id:
        what = f"{verb.lower()} {counted(matched.count, noun)}"
        click.echo(f"Started to {what}. `duecall sweeps` shows the progress.")
    else:
        click.echo(f"{counted(matched.count, noun)} found; nothing was changed.")

"""`duecall serve` and `duecall dev`."""

import dataclasses
import shlex
from collections.abc import Callable, Sequence
from typing import Any

import click
from starlette.routing import BaseRoute

from duecall.app import receiver
from duecall.app.logs import start_logging
from duecall.app.node import run_node
from duecall.clock import Clock
from duecall.dashboard.pages.account import OWNER_LINK, SIGN_IN_LINK
from duecall.errors import DuecallError
from duecall.settings import Settings
from duecall.store.accounts import keys, sessions, users
from duecall.store.drivers.base import Database
from duecall.store.tables import projects

_LOOPBACK = ("127.0.0.0/8", "::1")


def _settings_options(command: Callable[..., None]) -> Callable[..., None]:
    for field in reversed(dataclasses.fields(Settings)):
        default, least = field.default, field.metadata["least"]
        kind: dict[str, Any] = {"type": str}
        if isinstance(default, bool):
            kind = {"is_flag": True}
        elif isinstance(default, tuple):
            kind = {"multiple": True, "callback": _split_commas}
        elif isinstance(default, int | float):
            kind = {"type": (click.IntRange if type(default) is int else click.FloatRange)(least)}
        elif field.name == "log_format":
            kind = {"type": click.Choice(["text", "json"])}
        command = click.option(
            f"--{field.name.replace('_', '-')}",
            default=default,
            envvar=f"DUECALL_{field.name.upper()}",
            help=field.metadata["help"],
            metavar=field.metadata["metavar"],
            show_default=True,
            **kind,
        )(command)
    return command


def _split_commas(_context: object, _option: object, values: Sequence[str]) -> tuple[str, ...]:
    return tuple(part for value in values for part in value.replace(",", " ").split())


@click.command()
@_settings_options
def serve(**options: Any) -> None:
    """Run the API, the dashboard and the engine.

    Every option is also an environment variable: --max-tags is DUECALL_MAX_TAGS.
    """
    _run(Settings(**options), _announce)


@click.command()
@_settings_options
def dev(**options: Any) -> None:
    """Run a server that may call this machine, with a receiver that prints what it gets.

    Every option is also an environment variable: --max-tags is DUECALL_MAX_TAGS.
    """
    options["allow_target"] += _LOOPBACK
    _run(Settings(**options), _announce_for_development, receiver.ROUTES)


def _run(
    settings: Settings, announce: Callable[[Database, str], None], routes: Sequence[BaseRoute] = ()
) -> None:
    start_logging(settings.log_format)
    try:
        stopped_cleanly = run_node(settings, announce, routes)
    except DuecallError as error:
        raise click.ClickException(error.message) from None
    if not stopped_cleanly:
        raise click.exceptions.Exit(1)


def _announce(db: Database, url: str) -> None:
    if first := projects.create_first_project(db):
        click.echo(f"Created the project {first.name!r}. Its key is shown only this once.")
        click.echo(f"API key: {first.api_key}")
    with db.writing([projects.ACCOUNTS_LOCK]):
        token = sessions.owner_link(db, Clock().now())
    if token:
        click.echo("Open this link within a day to create the dashboard's owner. It works once.")
        click.echo(f"Dashboard: {_local(url)}{OWNER_LINK}?token={token}")
    click.echo(f"duecall is listening on {url}")


def _local(url: str) -> str:
    return url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")


def _announce_for_development(db: Database, url: str) -> None:
    """Keys are stored hashed, so every start but the first makes another to show."""
    if first := projects.create_first_project(db):
        key = first.api_key
    else:
        with db.writing([projects.ACCOUNTS_LOCK]):
            own = next(project for project in projects.load_all(db) if project.is_operator)
            key = keys.add(db, own.id, "duecall dev").key
    with db.writing([projects.ACCOUNTS_LOCK]):
        token = sessions.sign_in_link(db, users.developer(db), Clock().now())
    local = _local(url)
    headers = {
        "ttr-api-key": key,
        "ttr-url": local + receiver.PATH,
        "ttr-scheduled-at": "now | add 3s",
        "content-type": "application/json",
    }
    options = [word for name, value in headers.items() for word in ("-H", f"{name}: {value}")]
    curl = shlex.join(["curl", f"{local}/schedule", *options, "-d", '{"hello": "world"}'])
    click.echo(
        f"API key: {key}\n"
        f"Dashboard: {local}{SIGN_IN_LINK}?token={token}\n\n"
        f"Paste this into another terminal, and the request arrives here 3 seconds later:\n\n"
        f"{curl}\n\n"
        f"duecall is listening on {url}"
    )

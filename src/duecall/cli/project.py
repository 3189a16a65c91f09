"""`duecall project`: the operator's side of projects, straight on the database."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import click

from duecall.cli.environment import EnvironmentOption
from duecall.domain.ids import public_id
from duecall.settings import Settings
from duecall.shapes.projects import Plan
from duecall.store import open_database
from duecall.store.accounts import keys
from duecall.store.drivers.base import Database
from duecall.store.tables import projects

_MOST = 2**62

database_option = click.option(
    "--database",
    cls=EnvironmentOption,
    envvar="DUECALL_DATABASE",
    default=Settings().database,
    show_default=True,
    help="A SQLite file, or a postgresql:// URL.",
)
_plan_option = click.option(
    "--plan",
    type=click.Choice(["free", "flex"], case_sensitive=False),
    help="Free has 500 /schedule calls a month; Flex has no limit.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@contextmanager
def changing(database: str) -> Iterator[Database]:
    """Opens a database that exists, in a transaction that may change projects, keys and users."""
    with open_database(database, create=False) as db, db.writing([projects.ACCOUNTS_LOCK]):
        yield db


@click.group()
def project() -> None:
    """Create projects, and set their plans and limits. These work while a server runs."""


@project.command()
@click.argument("name")
@_plan_option
@click.option(
    "--limit", type=click.IntRange(0, _MOST), help="Calls a month, in place of the plan's."
)
@database_option
@json_option
def create(name: str, plan: Plan | None, limit: int | None, database: str, as_json: bool) -> None:
    """Create a project, and print its key.

    The first project of a database is on Flex, and later ones on Free, unless --plan is given.
    """
    with open_database(database) as db, db.writing([projects.ACCOUNTS_LOCK]):
        plan = plan or ("free" if projects.ids(db) else "flex")
        created = projects.add_project(db, name, plan, limit)
        limit = projects.load(db, created.number).limit
    if as_json:
        about = {"id": created.id, "name": created.name, "plan": plan, "limit": limit}
        click.echo(json.dumps(about | {"apiKey": created.api_key}))
        return
    click.echo(f"Created the project {created.name!r}, on {plan}, with {_allowance(limit)}.")
    if limit is not None:
        click.echo("Beyond that quota /schedule answers 402. `duecall project set` changes it.")
    click.echo(f"Its key is shown only this once.\nAPI key: {created.api_key}")


@project.command("set")
@click.argument("name")
@_plan_option
@click.option("--limit", metavar="N|none", help="Calls a month; none goes back to the plan's.")
@database_option
def set_(name: str, plan: Plan | None, limit: str | None, database: str) -> None:
    """Change a project's plan or its custom limit."""
    if plan is None and limit is None:
        raise click.UsageError("Give --plan, --limit or both.")
    number = None
    if limit is not None and limit.lower() != "none":
        number = click.IntRange(0, _MOST)(limit)
    with changing(database) as db:
        found = projects.named(db, name)
        found.plan = plan or found.plan
        found.custom_limit = found.custom_limit if limit is None else number
        projects.set_plan(db, found.id, found.plan, found.custom_limit)
    click.echo(f"{found.name}: {found.plan}, {_allowance(found.limit)}")


@project.command("list")
@database_option
@json_option
def list_(database: str, as_json: bool) -> None:
    """List the projects."""
    with open_database(database, create=False) as db, db.reading():
        found = projects.load_all(db)
    if as_json:
        rows = [
            {"id": public_id(p.id, 0), "name": p.name, "plan": p.plan, "limit": p.limit}
            for p in found
        ]
        click.echo(json.dumps({"projects": rows}))
        return
    for each in found:
        click.echo(f"{each.name}: {each.plan}, {_allowance(each.limit)}")


@project.command()
@click.argument("name")
@database_option
def key(name: str, database: str) -> None:
    """Print a new API key for a project, as when all of its keys are lost."""
    with changing(database) as db:
        created = keys.add(db, projects.named(db, name).id, "command line")
    click.echo(f"API key: {created.key}")


def _allowance(limit: int | None) -> str:
    return "no limit" if limit is None else f"{limit:,} calls a month"

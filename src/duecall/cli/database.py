"""`duecall backup`, `copy` and `forget-secrets`: a database as a whole."""

from pathlib import Path

import click

from duecall.cli.output import progress_bar
from duecall.cli.project import database_option
from duecall.store import open_database
from duecall.store.copies.backup import back_up
from duecall.store.copies.transfer import copy_database
from duecall.store.rekeying import forget_secrets
from duecall.wording import counted


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@database_option
def backup(file: Path, database: str) -> None:
    """Write a consistent copy of a SQLite database to FILE, also while a server runs.

    FILE must not exist yet. It is a database itself: to restore it, serve it.
    """
    file = file.expanduser().absolute()
    try:
        back_up(database, file)
    except OSError as error:
        raise click.ClickException(f"{file} cannot be written: {error.strerror}") from None
    click.echo(f"Wrote {file} ({counted(file.stat().st_size, 'byte')}).")


@click.command()
@click.option("--from", "origin", required=True, help="A SQLite file, or a postgresql:// URL.")
@click.option("--to", "destination", required=True, help="A new file, or an empty database's URL.")
def copy(origin: str, destination: str) -> None:
    """Copy everything from one database to an empty one, and verify it.

    Stop every server on both first. If anything fails, nothing is copied.
    """
    with progress_bar() as bar:
        task = bar.add_task("Checking", total=None)

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total)

        rows = copy_database(origin, destination, show)
    click.echo(f"Copied and verified {counted(rows, 'row')}.")


@click.command("forget-secrets")
@database_option
@click.confirmation_option(prompt="Delete the credentials and signing secrets of every project?")
def forget(database: str) -> None:
    """Delete all credentials and signing secrets, so that a server starts without its lost key.

    Stop every server first. Until they are set again, requests go without them.
    """
    with open_database(database, create=False) as db, db.exclusive():
        count = forget_secrets(db)
    click.echo(f"Deleted {counted(count, 'secret')}.")

"""Making many projects at once."""

from duecall.store import open_database
from duecall.store.tables.projects import create_project


def create_projects(database, count):
    """Creates that many projects with no quota, and returns their API keys."""
    with open_database(database) as db:
        return [create_project(db, f"project-{n}", plan="flex").api_key for n in range(count)]

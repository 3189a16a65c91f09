"""Users for tests, and a caller of the dashboard that is no browser."""

import re
import uuid
from functools import cache

import httpx

from duecall.dashboard.passwords import hash_password
from duecall.store import open_database
from duecall.store.accounts import users
from duecall.store.tables import projects
from tests.harness.waiting import PATIENCE

PASSWORD = "correct horse battery"


@cache
def _hash():
    return hash_password(PASSWORD)


def add_user(server, *apis):
    """The email of a new user who has the projects of those callers."""
    with open_database(server.database) as db, db.writing([projects.ACCOUNTS_LOCK]):
        user = users.add(db, f"{uuid.uuid4().hex}@example.com", _hash())
        for api in apis:
            users.grant(db, user.id, api.project.number)
    return user.email


def printed_link(server):
    found = re.search(r"^Dashboard: (\S+)", server.stdout, re.MULTILINE)
    return found and found[1]


class Visitor(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, timeout=PATIENCE, trust_env=False, verify=False, **options)
        self.email = None

    def sign_in(self, email, password=PASSWORD, **options):
        self.email = email
        return self.post("/ui/sign-in", data={"email": email, "password": password}, **options)

    def token(self):
        return re.search(r'name="csrf-token" content="(\w+)"', self.get("/").text)[1]

    def submit(self, path, **fields):
        return self.post(path, data={"csrf": self.token(), **fields})

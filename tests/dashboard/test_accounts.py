"""Passwords, links, sessions and `duecall user`."""

import json
import unicodedata
from collections import Counter

import pytest

from duecall.errors import Gone
from duecall.store import open_database
from duecall.store.accounts import first_project, sessions, users
from duecall.store.tables import projects
from tests.dashboard.users import PASSWORD, Visitor, add_user, printed_link
from tests.harness import Server, at_once, ok, run_duecall


@pytest.fixture
def nobody(server):
    with Visitor(server.url) as nobody:
        yield nobody


def test_the_cookie_is_secure_only_when_the_request_came_by_https(server, nobody):
    email = add_user(server)
    plain = nobody.sign_in(email).headers["set-cookie"]
    assert ("HttpOnly" in plain, "SameSite=lax" in plain, "Secure" in plain) == (True, True, False)
    for proxy in ({"x-forwarded-proto": "https"}, {"forwarded": 'for=a;proto="https"'}):
        assert "Secure" in nobody.sign_in(email, headers=proxy).headers["set-cookie"]


def test_wrong_tries_are_limited_across_workers_and_lock_out_nobody_else(server, nobody):
    email = add_user(server)

    def guess(number):
        with Visitor(server.url) as guesser:
            return guesser.sign_in(email, f"guess {number}").status_code

    assert Counter(at_once(14, guess)) == {400: 10, 429: 4}
    assert "Wait 15 minutes" in nobody.sign_in(email).text
    assert nobody.sign_in(email, headers={"x-forwarded-for": "203.0.113.9"}).status_code == 303


def test_right_tries_are_not_limited(server, nobody):
    email = add_user(server)
    assert {nobody.sign_in(email).status_code for _ in range(11)} == {303}


@pytest.mark.parametrize("wanted", ["//other.example", "https://other.example", "/\\x", "/ui/\n"])
def test_signing_in_leads_only_to_our_own_pages(server, nobody, wanted):
    response = nobody.sign_in(add_user(server), params={"next": wanted})
    assert response.headers["location"] in ("/", "/ui/")


def test_signing_out_ends_the_session_on_the_server(server, visitor):
    with Visitor(server.url, cookies=dict(visitor.cookies)) as copy:
        ok(copy.get("/jobs"))
        visitor.submit("/ui/sign-out")
        assert copy.get("/jobs").status_code == 401


def test_a_new_password_needs_the_old_one_and_ends_other_sessions(visitor, nobody):
    nobody.sign_in(visitor.email)
    path, new = "/ui/account/password", "crème brûlée"
    assert visitor.submit(path, current="a wrong guess", password=new).status_code == 400
    assert visitor.submit(path, current=PASSWORD, password=new).status_code == 303
    assert [each.get("/jobs").status_code for each in (visitor, nobody)] == [200, 401]
    assert nobody.sign_in(visitor.email, unicodedata.normalize("NFD", new)).status_code == 303


def test_sign_up_is_off_by_default(nobody):
    form = {"email": "new@example.com", "password": PASSWORD}
    assert nobody.post("/ui/sign-up", data=form).status_code == 403


def test_sign_up_gives_a_free_project_and_leaves_the_owner_link_good(database):
    with Server(database, "--allow-signup") as server, Visitor(server.url) as visitor:
        form = {"email": "new@example.com", "password": PASSWORD}
        assert visitor.post("/ui/sign-up", data=form).status_code == 303
        usage = ok(visitor.get("/project/usage"))
        assert (usage["plan"], usage["limit"]) == ("free", 500)
        assert visitor.post("/ui/sign-up", data=form).status_code == 409

        form["email"] = "owner@example.com"
        assert visitor.post("/ui/welcome?token=a-guess", data=form).status_code == 410
        assert visitor.post(printed_link(server), data=form).status_code == 303
        assert ok(visitor.get("/project/usage"))["plan"] == "flex"


def test_the_link_of_dev_signs_in_once(sqlite_database):
    with Server(sqlite_database, command="dev") as server, Visitor(server.url) as visitor:
        assert visitor.get(printed_link(server), follow_redirects=True).url.path == "/"
        assert "has no password" in visitor.get("/ui/account").text
        visitor.cookies.clear()
        assert visitor.get(printed_link(server)).status_code == 410
        assert visitor.sign_in(users.DEVELOPER, "").status_code == 400


def test_sessions_links_and_tries_expire_and_their_rows_go(database):
    with open_database(database) as db, db.writing([projects.ACCOUNTS_LOCK]):
        first_project.create(db, None)
        user = users.developer(db)
        token, link = sessions.begin(db, user, 0), sessions.sign_in_link(db, user, 0)
        assert sessions.find(db, token, sessions.SESSION_MS - 1).email == user.email
        assert sessions.find(db, token, sessions.SESSION_MS) is None
        with pytest.raises(Gone):
            sessions.use_sign_in_link(db, link, sessions.LINK_MS)
        tries = [sessions.count_try(db, {"a": 1}, at) for at in (0, 1, sessions.TRIES_MS)]
        assert tries == [None, sessions.TRIES_MS, None]

        later = sessions.SESSION_MS
        tokens = sessions.begin(db, user, later), sessions.sign_in_link(db, user, later)
        sessions.count_try(db, {"b": 1}, later)
        for table in ("sessions", "links", "sign_in_tries"):
            [(stored,)] = db.rows(f"SELECT digest FROM {table}")
            assert stored not in tokens


def test_the_user_command_manages_access_while_the_server_runs(server, api, nobody):
    email, project = f"{api.project.name}@example.com", api.project.name

    def user(*arguments, typed=None):
        return run_duecall("user", *arguments, "--database", server.database, input=typed)

    failed = user("add", email, "--project", "no such", "--password-stdin", typed=PASSWORD)
    assert (failed.returncode, "no project named 'no such'" in failed.stderr) == (4, True)
    added = user("add", email, "--project", project, "--password-stdin", typed=PASSWORD + "\r\n")
    assert added.stdout == f"{email}: {project}\n"
    nobody.sign_in(email)
    ok(nobody.get("/jobs"))

    user("revoke", email, project)
    assert nobody.get("/jobs").status_code == 401
    user("grant", email, project)
    expected = {"email": email, "projects": [project], "roles": {project: "admin"}}
    assert expected in json.loads(user("list", "--json").stdout)["users"]

    user("password", email, "--password-stdin", typed="a new password\n")
    assert nobody.get("/jobs").status_code == 401
    assert nobody.sign_in(email, "a new password").status_code == 303
    user("remove", email)
    assert nobody.get("/jobs").status_code == 401

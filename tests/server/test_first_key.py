"""How an operator gets into a new server whose output goes to a log, and what its platform sets."""

import re
import shlex
import socket

import pytest

from duecall.cli.environment import variable
from duecall.cli.serve import serve
from tests.dashboard.users import PASSWORD, Visitor
from tests.harness import Api, Server, refusal, run_duecall

KEY = "ttr_" + "0123456789abcdef" * 3


def test_a_log_gets_no_credential_but_commands_that_work(database):
    with Server(database, terminal=False) as server:
        assert not re.search("ttr_|token=|postgresql://", server.output)
        make_key, make_owner = map(shlex.split, re.findall(r": duecall (.*)", server.stdout))
        env = {"DUECALL_DATABASE": database} if "://" in database else {}

        key = run_duecall(*make_key, env=env).stdout.split()[-1]
        assert len(server.api(key).read("/keys")["keys"]) == 1
        make_owner[make_owner.index("EMAIL")] = "ada@example.com"
        run_duecall(*make_owner, "--password-stdin", input=PASSWORD, env=env)
        with Visitor(server.url) as visitor:
            visitor.sign_in("ada@example.com")
            assert visitor.get("/project/usage").json()["plan"] == "flex"


def test_a_supplied_key_is_never_printed_and_stays_revoked(sqlite_database):
    with Server(sqlite_database, env={"DUECALL_FIRST_KEY": f"{KEY}\n"}) as server:
        api = server.api(KEY)
        assert "ttr_" not in server.output
        [only] = api.read("/keys")["keys"]
        api.delete(f"/keys/{only['id']}")
        server.restart()
        refusal(api.get("/keys"), 401)
        assert "applies only to an empty database" in server.stdout


def test_a_weak_key_is_refused_before_anything_is_made(tmp_path):
    env = {"DUECALL_FIRST_KEY": "ttr_changeme"}
    result = run_duecall("serve", "--port", 0, "--database", tmp_path / "a.db", env=env)
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "DUECALL_FIRST_KEY" in result.stderr
    assert "changeme" not in result.stderr


@pytest.mark.parametrize(
    ("value", "read"),
    [("tcp://10.0.0.11:80", None), (" ", None), ('""', None), ("'80'", "80"), ('"80"\r', "80")],
)
def test_a_variable_as_platforms_set_it(monkeypatch, value, read):
    monkeypatch.setenv("DUECALL_PORT", value)
    assert variable("DUECALL_PORT") == read


def test_a_service_link_is_not_taken_for_the_port(monkeypatch):
    monkeypatch.setenv("DUECALL_PORT", "tcp://10.0.0.11:80")
    assert serve.make_context("serve", []).params["port"] == 8080


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="This machine has no IPv6.")
def test_every_address_includes_ipv4(sqlite_database):
    with Server(sqlite_database, "--host", "::") as server:
        for host in ("127.0.0.1", "[::1]"):
            with Api(f"http://{host}:{server.port}", server.api_key) as api:
                assert api.jobs() == []

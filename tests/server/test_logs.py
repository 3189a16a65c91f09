"""The log: one record an event, no secret in it, and no way for a caller to write one."""

import json
import re
import subprocess
import sys

import pytest

from tests.harness import Reply, Server, eventually, ok, refusal, run_duecall
from tests.harness.postgres import connect_to_tables

HOSTILE = "a\n2030-01-01T00:00:00.000Z INFO forged\r\x1b[2J\u2028\x85\udcff\u202e"
INSTANT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def logged(log_format, statements):
    """What a process that runs `statements` writes to its log."""
    start = f"import logging, duecall.app.logs as logs; logs.start_logging({log_format!r})"
    program = f"{start}\nlog = logging.getLogger('duecall.test')\n{statements}"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    return run.stderr.decode()


def failing_with(text):
    """Statements that log `text` as a message, a field, an error and that error's cause."""
    return f"""
text = {text!a}
try:
    try:
        raise ValueError(text)
    except ValueError as cause:
        raise RuntimeError(text) from cause
except RuntimeError:
    log.exception("Said %s", text, extra={{"tag": text, "count": 2}})
"""


def test_a_json_record_is_one_line_that_keeps_its_text():
    [line] = logged("json", failing_with(HOSTILE)).splitlines()
    record = json.loads(line)
    assert re.fullmatch(INSTANT, record.pop("time"))
    assert re.search(r"ValueError: a\n.*RuntimeError: a$", record.pop("exception"), re.DOTALL)
    assert record == {
        "level": "error",
        "logger": "duecall.test",
        "message": f"Said {HOSTILE}",
        "tag": HOSTILE,
        "count": 2,
    }


def test_a_text_record_cannot_be_made_to_look_like_two():
    first, *trace = logged("text", failing_with(HOSTILE)).splitlines()
    assert re.fullmatch(rf'{INSTANT} ERROR Said a\\n.* tag="a\\n.*" count=2', first)
    assert trace[-1] == "    RuntimeError: a"
    assert all(line.startswith("    ") for line in trace)
    assert all(line.isprintable() for line in [first, *trace])


def test_a_warning_is_a_record_too():
    [line] = logged("json", "import warnings; warnings.warn('Mind this')").splitlines()
    assert "Mind this" in json.loads(line)["message"]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_credential_that_an_error_quotes_is_masked(log_format):
    secret = "0123456789abcdef0123"
    text = f"ttr_{secret} whsec_{secret} postgresql://me:p@{secret}@db/x password={secret} ttr_url"
    log = logged(log_format, failing_with(text))
    assert secret not in log
    assert "ttr_*** whsec_*** postgresql://me:***@db/x password=*** ttr_url" in log


def with_password(url):
    return url.replace("postgres@", "postgres:hush-database@")


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_secret_reaches_the_log_whatever_fails(postgres, postgres_database, target, log_format):
    options = ["--log-format", log_format, "--grace-seconds", 0]
    name = postgres_database.rpartition("/")[2]
    with Server(with_password(postgres_database), *options) as server:
        api = server.api()
        signing = ok(api.post("/project/signing-secrets"))["secret"]

        def schedule(path, reply):
            url = target.script(path, reply).replace("//", "//me:hush-url@") + "?token=hush-query"
            return api.try_schedule(url, body="hush-body", headers={"authorization": "hush-header"})

        api.wait_for(ok(schedule("/a", Reply(500, body=b"hush-reply")))["triggerId"], "dead")
        ok(schedule("/b", Reply(hang=True)))
        target.first("/b")
        refusal(server.api("ttr_hush-wrong-key").get("/jobs"), 401)
        refusal(api.post("/bulk", content="hush-not-json"), 400)
        refusal(api.send_bytes(b"hush-not-http\r\n\r\n"), 400)

        # PostgreSQL quotes a row that it refuses, with the bytes in it as hex.
        with connect_to_tables(postgres_database, autocommit=True) as db:
            db.execute("ALTER TABLE jobs ADD CHECK (false) NOT VALID")
            assert schedule("/c", Reply()).status_code == 500
            db.execute("ALTER TABLE jobs DROP CONSTRAINT jobs_check")

        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        postgres.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        eventually(lambda: "The database cannot be used" in server.stderr)
        refusal(schedule("/d", Reply()), 503)
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        eventually(lambda: api.get("/readyz").is_success)
        assert server.stop() == 0
        log = server.stderr

    assert "CheckViolation" in log
    assert "Interrupting" in log
    for secret in ("hush", b"hush".hex(), api.key[4:], signing[6:]):
        assert secret not in log
    for line in log.splitlines() if log_format == "json" else ():
        assert {"time", "level", "logger", "message"} <= json.loads(line).keys()


def test_a_start_that_fails_does_not_show_the_password(postgres):
    run = run_duecall("serve", "--port", 0, "--database", with_password(postgres.url("missing")))
    assert run.returncode == 1
    assert "missing" in run.stderr
    assert "hush" not in run.stdout + run.stderr

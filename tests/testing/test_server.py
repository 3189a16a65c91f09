import socket
import subprocess
import sys
import threading
from datetime import timedelta

import psutil
import pytest

import duecall
from duecall.testing import Kit
from tests.harness import Api, at_once, refusal

URL = "https://shop.test/hook"


def test_any_http_client_can_call_it_from_any_thread():
    with Kit(start="2030-01-01") as kit, Api(kit.url, kit.api_key) as api:
        replies = at_once(8, lambda n: api.schedule(URL, "now | add 1d", body=b"%d" % n))
        assert {reply["scheduledAt"] for reply in replies} == {"2030-01-02T00:00:00.000Z"}
        assert sorted(request.json for request in kit.advance(days=1)) == list(range(8))
        refusal(api.get("/jobs", headers={"ttr-api-key": "ttr_wrong"}), 401)
        assert api.get("/healthz").is_success
        assert api.get("/readyz").is_success


def test_it_takes_settings_and_a_quota():
    with Kit(max_tags=1, monthly_limit=1) as kit:
        with pytest.raises(duecall.BadRequest, match="at most 1"):
            kit.client.schedule(URL, tags=["a", "b"])
        kit.client.schedule(URL)
        with pytest.raises(duecall.QuotaExceeded):
            kit.client.schedule(URL)


def test_it_leaves_the_other_projects_of_a_database_alone(database):
    with Kit(database=database) as earlier:
        job = earlier.client.schedule(URL, at=timedelta(hours=1)).trigger_id
    with Kit(database=database) as kit, duecall.Client(kit.url, earlier.api_key) as other:
        own = kit.client.schedule(URL, at=timedelta(hours=2)).trigger_id
        with pytest.raises(duecall.Forbidden):
            other.cancel(job)
        assert [request.job_id for request in kit.advance(days=1)] == [own]
        assert other.job(job).status == "registered"


def test_it_leaves_no_thread_file_or_port_behind():
    def held():
        return set(threading.enumerate()), psutil.Process().num_fds()

    threads, files = held()
    with Kit() as kit, Api(kit.url, kit.api_key) as api:
        api.jobs()
        kit.client.schedule(URL)
        kit.restart()
    assert held()[0] <= threads
    assert held()[1] <= files
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", api.base_url.port))


USERS_TESTS = """
import sys, pytest

pytestmark = pytest.mark.duecall(start="2030-01-01", max_tags=1)

def test_the_plugin_alone_is_light():
    assert "duecall.testing.plugin" in sys.modules
    assert not {"duecall.testing.kit", "msgspec", "uvicorn", "apsw"} & sys.modules.keys()

@pytest.mark.duecall(start="2040-01-01")
def test_the_default_client_reaches_the_kit(duecall_kit):
    import duecall
    with duecall.Client() as client:
        client.schedule("https://shop.test/", at="now | add 1 month")
        with pytest.raises(duecall.BadRequest):
            client.schedule("https://shop.test/", tags=["a", "b"])
    [request] = duecall_kit.advance(days=31)
    assert request.time.isoformat() == "2040-02-01T00:00:00+00:00"
"""


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_fixture_is_there_in_another_project(tmp_path, monkeypatch):
    (tmp_path / "test_theirs.py").write_text(USERS_TESTS)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # `-p` finds ours by its entry point.
    options = ("-p", "duecall", "--strict-markers", "-W", "error")
    assert "2 passed" in python("-m", "pytest", *options, cwd=tmp_path)


def test_the_kit_needs_no_pytest(tmp_path):
    program = "import sys; from duecall.testing import Kit; print('pytest' in sys.modules)"
    assert python("-c", program, cwd=tmp_path) == "False\n"

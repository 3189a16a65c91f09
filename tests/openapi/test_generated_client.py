"""A client that openapi-python-client generates from the document schedules on a real server."""

import importlib
import subprocess
import sys

import pytest

from tests.harness import Server


@pytest.fixture
def server(sqlite_database):
    with Server(sqlite_database) as server:
        yield server


@pytest.fixture
def generated(server, tmp_path, monkeypatch):
    """Generates the package, and returns a function that imports one of its modules."""
    (tmp_path / "openapi.json").write_bytes(server.api().get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')  # They only format the code.
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--meta", "none"]
    command += ["--path", "openapi.json", "--config", "config.json", "--output-path", "generated"]
    subprocess.run(command, cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name: importlib.import_module(f"generated.{name}")


def test_it_has_every_call_and_sends_only_what_it_is_given(server, generated, tmp_path, target):
    paths = server.api().read("/openapi.json")["paths"]
    calls = list(tmp_path.glob("generated/api/*/[!_]*.py"))
    assert len(calls) == sum(map(len, paths.values()))

    models = generated("models")
    schedule = generated("api.scheduling.schedule_post").sync
    declare = generated("api.scheduling.declare").sync
    get_job = generated("api.triggers.get_job").sync
    with generated("client").AuthenticatedClient(
        server.url, server.api_key, prefix="", auth_header_name="ttr-api-key"
    ) as client:
        plain = schedule(client=client, ttr_url=target.url(), body={"invoice": 42})
        assert target.first().json() == {"invoice": 42}
        assert get_job(plain.trigger_id, client=client).retry is None

        with_numbers = schedule(
            client=client,
            ttr_url=target.url(),
            ttr_scheduled_at="2099-01-01",
            ttr_timeout=2.5,
            ttr_retry_initial_delay=10,
            ttr_retry_max_delay="600",
        )
        job = get_job(with_numbers.trigger_id, client=client)
        assert job.timeout_seconds == 2.5
        assert (job.retry.initial_delay_seconds, job.retry.max_delay_seconds) == (10, 600)

        with pytest.raises(TypeError, match="custom_key"):
            models.DeclaredItem(url=target.url())
        item = models.DeclaredItem(
            url=target.url(),
            custom_key="report",
            scheduled_at="2099-01-01",
            retry=models.Retry(max_attempts=5),
        )
        [change] = declare(client=client, body=models.Declare(items=[item])).results
        assert get_job(change.trigger_id, client=client).retry.max_attempts == 5

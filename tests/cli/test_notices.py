"""`duecall policy alerts --test` and `duecall policy callbacks`, with a real receiver."""

from click.testing import CliRunner

from duecall import read_callback
from duecall.cli import main


def test_a_test_alert_says_how_it_went(api, target, refusing_url):
    def send(url):
        env = {"DUECALL_URL": api.url, "DUECALL_API_KEY": api.key}
        return CliRunner().invoke(main, ["policy", "alerts", url, "--test"], env=env)

    accepted, refused = send(target.url()), send(refusing_url)
    assert (accepted.exit_code, refused.exit_code) == (0, 1)
    assert "HTTP 200" in accepted.output
    assert "ECONNREFUSED" in refused.output


def test_a_projects_callback_url_gets_a_jobs_end(cli, target):
    url = target.url("/ended")
    shown = cli.json("policy", "callbacks", url, "--on", "completed")
    assert shown == {"url": url, "on": ["completed"]}
    made = cli.json("schedule", target.url("/work"))
    assert read_callback(target.first("/ended").body).job.id == made["triggerId"]

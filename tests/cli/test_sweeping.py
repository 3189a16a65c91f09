"""Cancels by filter, and the commands that show policies and responses."""

import gzip

import click
import pytest

from tests.harness import Reply

URL, LATER = "http://127.0.0.1:1/", "2040-01-01T00:00:00Z"


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.mark.parametrize(
    ("options", "answers", "status"),
    [
        ([], "stop\ny\n", "cancelled"),
        ([], "y\nskip\ny\n", "active"),
        (["--recurring", "stop", "--yes"], "", "cancelled"),
        (["--until", "2041-01-01", "--yes"], "", "active"),
    ],
)
def test_a_cancel_by_tag_stops_or_skips_a_rule_as_told(cli, api, options, answers, status):
    api.add(URL, "cron(0 9 1 1 *)", tags="cust:7")
    api.add(URL, "cron(0 9 1 1 *)", tags="cust:8")
    [instance] = api.jobs(tag="cust:7")

    cli("cancel", "--tag", "cust:7", *options, input=answers)

    api.wait_for(instance["id"], "cancelled")
    assert [one["status"] for one in cli.json("generators", "--tag", "cust:7")] == [status]


def test_a_yes_alone_does_not_decide_about_a_rule(cli, api):
    api.add(URL, "cron(0 9 1 1 *)", tags="a")
    assert "--recurring stop" in cli("cancel", "--tag", "a", "--yes", code=5).stderr
    cli("cancel", "--tag", "a", input="y\n", code=1)
    assert "1 recurring trigger" in cli("cancel", "--tag", "a", "--dry-run").stdout
    assert cli.json("sweeps") == []


def test_what_arrives_during_the_question_is_left_alone(cli, api, monkeypatch):
    counted, late = api.add(URL, LATER, tags="a"), []
    monkeypatch.setattr(
        click, "confirm", lambda *_, **__: late.append(api.add(URL, LATER, tags="a"))
    )
    assert cli.json("cancel", "--tag", "a")["count"] == 1
    api.wait_for(counted, "cancelled")
    assert api.job(*late)["status"] == "registered"


def test_a_compressed_response_is_shown_as_text_and_saved_as_it_came(cli, api, target, tmp_path):
    body = gzip.compress(b"No such user")
    api.wait_for(
        api.add(target.script("/", Reply(400, {"Content-Encoding": "gzip"}, body))), "dead"
    )
    [execution] = api.executions()
    assert "No such user" in cli("executions", execution["id"]).stdout
    cli("executions", execution["id"], "--save-body", tmp_path / "body")
    assert (tmp_path / "body").read_bytes() == body


def test_a_retry_option_alone_turns_a_tags_retries_on(cli):
    cli("policy", "tag", "t", "--retry-on", "non_2xx", "--max-attempts", 10)
    assert "10 tries, exponential, on non_2xx" in cli("policy", "tag").stdout


def test_a_waiting_job_names_the_policy_that_holds_it(cli, api):
    cli("policy", "tag", "cust:*", "--pause")
    api.add(URL, tags="cust:7")
    assert "paused (cust:*)" in cli("jobs").stdout

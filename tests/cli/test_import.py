import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.harness import Server, eventually, run_duecall
from tests.harness.server import DUECALL


@pytest.fixture
def database_kind():
    return "sqlite"


def line(**fields):
    item = {"url": "http://127.0.0.1:1/", "scheduledAt": "2040-01-01T00:00:00Z", **fields}
    return json.dumps(item, ensure_ascii=False) + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "in.jsonl"
        path.write_bytes(content.encode(errors="surrogateescape"))
        return path

    return save


def test_lines_as_people_save_them(cli, api, saved):
    content = f"\ufeff{line(title='é')}\n  \n\ufeff{line(body='a' + chr(0x2028))}{line()[:-1]}"
    result = cli("import", saved(content.replace("\n", "\r\n")), "--batch-size", 2)

    assert result.stdout == "Imported 3 items: 3 created.\n"
    jobs = [api.job(job["id"]) for job in api.jobs()]
    assert {(job["title"], job.get("body") or None) for job in jobs} == {
        ("é", None),
        (None, "a\u2028"),
        (None, None),
    }


def test_a_body_is_sent_with_its_digits(cli, target, saved):
    cli("import", saved(f'{{"url": "{target.url()}", "body": [1.10,1e400]}}'))
    assert target.first().body == b"[1.10,1e400]"


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (line(url="ftp://a"), "url: "),
        (line(scheduledAt="01/02/2040"), "scheduledAt: "),
        (line(tilte="a"), "tilte"),
        (line(tags=5), "tags"),
        (line(body="x" * (2**20 + 1)), "body"),
        (line(customKey=" k0"), "'k0' is on line 1 too"),
        (line()[:30] + "\n", "not valid JSON"),
        (line()[:-1] + line(), "not valid JSON"),
        ('{"url": "a", "url": "b"}\n', "'url' is given twice"),
        ('{"url": "http://127.0.0.1:1/", "title": "\\ud83d"}\n', "surrogate"),
        ("[1]\n", "one whole JSON object"),
        (line(title="\udce9"), "not UTF-8"),
    ],
    ids=range(12),
)
def test_one_bad_line_late_in_the_file_and_nothing_is_written(cli, api, saved, bad, said):
    good = "".join(line(customKey=f"k{n}") for n in range(5))
    result = cli("import", saved(f"{good}\n{bad}{line()}"), "--batch-size", 2, code=2)

    _, problem = result.stderr.splitlines()
    assert "in.jsonl:7: " in problem
    assert said in problem
    assert api.jobs() == []


def test_a_file_full_of_mistakes_gets_a_short_answer(cli, saved):
    result = cli("import", saved(line(url="a") * 5000), "--batch-size", 100, code=2)
    assert len(result.stderr.splitlines()) == 22
    assert "in.jsonl:1: url" in result.stderr


def test_a_dry_run_writes_nothing(cli, api, saved):
    assert cli.json("import", saved(line() * 3), "--dry-run") == {"items": 3}
    assert api.jobs() == []


def test_standard_input_is_checked_whole_too(cli, api):
    arguments = ("import", "-", "--batch-size", 1)
    refused = run_duecall(*arguments, input=line() * 3 + line(url="a"), env=cli.env)
    assert (refused.returncode, "<stdin>:4: url" in refused.stderr, api.jobs()) == (2, True, [])
    assert run_duecall(*arguments, input=line() * 3, env=cli.env).returncode == 0
    assert len(api.jobs()) == 3


def test_lines_dated_in_the_past_are_pointed_out(cli, saved):
    result = cli("import", saved(line() + line(scheduledAt="2001-01-01")))
    assert "1 trigger dated in the past" in result.stderr


def test_a_finished_import_can_be_done_again(cli, api, saved):
    cli("import", saved(line()))
    api.cancel_everything()
    cli("import", saved(line()))
    assert [job["status"] for job in api.jobs()] == ["registered", "cancelled"]


@pytest.mark.parametrize("progress_lost", [False, True])
def test_a_killed_import_carries_on_and_repeats_nothing(cli, api, saved, progress_lost):
    path = saved("".join(line(title=str(n)) for n in range(600)))
    command = [*DUECALL, "import", path, "--batch-size=1"]
    with subprocess.Popen(command, env=os.environ | cli.env) as process:
        eventually(lambda: len(api.jobs(limit=5)) == 5)
        process.kill()
    assert len(api.jobs(limit=1000)) < 600
    if progress_lost:  # As if every reply so far had been lost on its way back.
        (journal,) = Path(cli.env["XDG_STATE_HOME"]).glob("duecall/*.json")
        kept = json.loads(journal.read_text())
        journal.write_text(json.dumps({name: kept[name] for name in ("run", "batch_size")}))

    assert cli.json("import", path)["summary"] == {"created": 600}
    assert sorted(int(job["title"]) for job in api.jobs(limit=1000)) == list(range(600))


def test_an_import_outlasts_a_crash_of_the_server(sqlite_database, saved, tmp_path):
    path = saved("".join(line(title=str(n)) for n in range(600)))
    with Server(sqlite_database) as server:
        api = server.api()
        command = [
            *DUECALL,
            "import",
            path,
            "--batch-size=1",
            "--url",
            api.url,
            "--api-key",
            api.key,
        ]
        with subprocess.Popen(command, env=os.environ | {"XDG_STATE_HOME": tmp_path}) as process:
            eventually(lambda: len(api.jobs(limit=5)) == 5)
            server.kill()
            assert process.poll() is None
            server.start()
        assert process.returncode == 0
        assert sorted(int(job["title"]) for job in api.jobs(limit=1000)) == list(range(600))


LOOSE = """{"customKey": 42, "url": "http://127.0.0.1:1/", "scheduledAt": "2040-01-01",
"method": null, "title": 1.10, "tags": null, "runMissed": null, "body": null,
"headers": {"x-a": null, "x-b": 2}, "retry": {"maxAttempts": 4.0, "jitter": null}}""".replace(
    "\n", " "
)


@pytest.mark.parametrize("way", ["bulk", "import", "json", "yaml"])
def test_null_and_numbers_mean_the_same_every_way_in(cli, api, saved, way):
    if way == "bulk":
        api.post("/bulk", content=f'{{"upserts": [{LOOSE}]}}')
    elif way == "import":
        cli("import", saved(LOOSE))
    else:
        cli("apply", saved(f"[{LOOSE}]"), "--format", way)
    [job] = api.jobs()
    assert (job["customKey"], job["method"], job["title"]) == ("42", "POST", "1.10")
    assert (job["tags"], job["headers"], job["retry"]["maxAttempts"]) == ([], {"x-b": "2"}, 4)


def test_a_numeric_key_repeats_its_text_in_another_batch(cli, saved):
    path = saved(line(customKey="7") + line(customKey=7))
    assert "'7' is on line 1 too" in cli("import", path, "--batch-size", 1, code=2).stderr

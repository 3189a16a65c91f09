"""Records a database as a released duecall writes it, and what that release did with it.

Run it with the release's own source first on the path, and name a new folder:

    PYTHONPATH=../release/src:. python -m tests.upgrade.record tests/upgrade/format_2

A recorded folder never changes afterwards.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from duecall.testing import Kit, Reply
from tests.harness import Api, Postgres, ok, run_duecall
from tests.upgrade.scenario import (
    EMAIL,
    PASSWORD,
    repeated_calls,
    script_targets,
    sent_in_two_days,
    sign_in,
)

LISTS = ("/jobs", "/generators", "/executions", "/tag-policies", "/sweeps", "/keys")
SETTINGS = ("retry-policy", "outage-policy", "alerts", "signing-secrets", "usage")


def fill(kit, api):
    """Leaves at least one row in every table, and a job in every status."""
    ok(api.post("/project/signing-secrets"))
    ok(api.put("/project/outage-policy", json={"holdSeconds": 86_400}))
    ok(api.put("/project/alerts", json={"url": "https://alerts.example/in"}))
    api.set_retry_policy(retryMaxAttempts=4)
    api.set_tag_policy("tenant:*", maxConcurrency=2, rateLimit={"count": 1, "perSeconds": 60})
    api.set_tag_policy("stopped", paused=True)
    api.set_tag_policy("patient", retryStrategy="fixed", retryInitialDelaySeconds=7200)

    url = "https://one.example"
    api.add(f"{url}/completed", body=bytes(range(256)), tags="tenant:1", custom_key="done")
    api.add(f"{url}/gone", title="Café")
    api.add(f"{url}/failing", tags="patient")
    api.add(f"{url}/skipped", "now | add -1d")
    api.add(f"{url}/paused", tags="stopped")
    api.add(f"{url}/expired", tags="stopped", expires_at="now | add 1m")
    api.add(f"{url}/slow", "now | add 9m")
    api.add(f"{url}/pending", "now | add 1d", body='{"é": 1}', headers={"authorization": "x"})
    api.add(f"{url}/local", "2030-01-02 09:00", timezone="Europe/Paris")
    for n in range(3):
        api.add(f"{url}/tenant/{n}", "now | add 1h", tags="tenant:1,other")
    for n in range(6):
        api.add(f"https://down.example/{n}")
    api.add(f"{url}/daily", "cron(TZ=Europe/Paris 0 9 * * *)", body="daily", tags="rule")
    api.add(f"{url}/fixed-offset", "cron(0 8 * * *)", timezone="EST")
    api.add(f"{url}/long-step", "cron(*/90 3 * * *)", custom_key="long step")
    skipping = api.add(f"{url}/twice-a-day", "cron(0 6,18 * * *)", body="rule's body")
    ok(api.cancel(api.generator(skipping)["pendingJobId"]))
    ok(api.cancel(api.add(f"{url}/never", "cron(@hourly)")))
    for n in range(3):
        api.add(f"{url}/swept/{n}", "now | add 1d", tags="swept")
    ok(api.post("/jobs/cancel", json={"filter": {"tag": "swept"}, "ratePerSecond": 0.001}))
    repeated_calls(api)
    kit.advance(minutes=10)


def record(database, dump):
    with Kit(start="2030-01-01T00:00:00Z", database=database, monthly_limit=1000) as kit:
        api = Api(kit.url, kit.api_key)
        script_targets(kit)
        kit.on("*/failing", 500)
        kit.on("*/slow", Reply(seconds=200))
        kit.on("https://down.example/*", 503)
        fill(kit, api)

        listed = run_duecall("project", "list", "--json", "--database", database)
        (project,) = json.loads(listed.stdout)["projects"]
        options = ["--project", project["name"], "--password-stdin", "--database", database]
        run_duecall("user", "add", EMAIL, *options, input=PASSWORD, check=True)
        session = sign_in(kit.url)
        sql = dump()

        kit.restart()
        paths = [*LISTS, *(f"/project/{name}" for name in SETTINGS)]
        paths += [f"/jobs/{job['id']}" for job in api.jobs()]
        paths += [f"/generators/{generator['id']}" for generator in api.generators()]
        expected = {
            "now": kit.now.isoformat(),
            "project": project,
            "apiKey": kit.api_key,
            "session": session,
            "reads": {path: api.read(path) for path in paths},
            "repeats": repeated_calls(api),
        }
        script_targets(kit)
        return sql, expected | {"sent": sent_in_two_days(kit)}


def dump_sqlite(path):
    return subprocess.check_output(["sqlite3", path, ".dump"], text=True).strip()


def dump_postgres(url):
    command = ["pg_dump", "--inserts", "--no-owner", url]
    lines = subprocess.check_output(command, text=True).splitlines()
    return "\n".join(line for line in lines if line and not line.startswith(("--", "\\")))


def main(folder):
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        path, url = f"{scratch}/duecall.db", postgres.create_database()
        recorded = {
            "sqlite": record(path, lambda: dump_sqlite(path)),
            "postgresql": record(url, lambda: dump_postgres(url)),
        }
    for kind, (sql, expected) in recorded.items():
        (folder / f"{kind}.sql").write_text(sql + "\n")
        (folder / f"{kind}.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

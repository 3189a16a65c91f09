"""The Python client and the command line."""

import http.client
import json
import os
import statistics
import subprocess
import time
from contextlib import closing
from datetime import timedelta

import duecall
from bench import calls
from bench.timing import seconds_for
from bench.usage import Usage
from tests.harness import run_duecall
from tests.harness.server import DUECALL


def client(rig):
    """What the client adds to a call, against the same call from `http.client`."""
    with (
        rig.node() as node,
        duecall.Client(node.api.url, api_key=node.api.key) as ours,
        closing(http.client.HTTPConnection(node.api.base_url.netloc.decode())) as bare,
    ):
        url, payload = node.sink.url("later"), json.loads(calls.BODY)
        headers = {"ttr-api-key": node.api.key, "ttr-url": url, "ttr-scheduled-at": "now | add 20d"}

        def by_hand():
            bare.request("POST", "/schedule", calls.BODY.encode(), headers)
            json.load(bare.getresponse())["triggerId"]

        def by_client():
            ours.schedule(url, at=timedelta(days=20), json=payload)

        pairs = [(seconds_for(by_hand), seconds_for(by_client)) for _ in range(rig.count(1000))]
        plain, full = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
        yield "schedule", {"bare_ms": plain, "client_ms": full, "added_ms": full - plain}


def cli(rig):
    """`duecall --help`, and `duecall import` of a million lines."""
    helps = [seconds_for(run_duecall, "--help", check=True) for _ in range(5)]
    yield "--help", {"ms": 1000 * statistics.median(helps)}

    count = rig.count(1_000_000)
    with rig.node() as node, rig.folder() as folder:
        line = json.dumps(calls.item(node.sink.url("later"), "now | add 20d", customKey="k-%09d"))
        with (path := folder / "triggers.jsonl").open("w") as file:
            file.writelines(line % number + "\n" for number in range(count))
        server = {"DUECALL_URL": node.api.url, "DUECALL_API_KEY": node.api.key}
        env = os.environ | server | {"XDG_STATE_HOME": str(folder)}
        started, peak = time.monotonic(), 0
        command = [*DUECALL, "import", "--json", path]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as importing:
            usage = Usage([importing.pid])
            while importing.poll() is None:
                peak = max(peak, usage.pss_mb())
                time.sleep(0.1)
            created = json.load(importing.stdout)["summary"]["created"]
        seconds = time.monotonic() - started
        figures = {"lines": count, "seconds": seconds, "lines_per_s": count / seconds}
        yield "import", figures | {"pss_peak_mb": peak, "lost": count - created}

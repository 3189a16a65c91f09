import re

from mypy import api

PROGRAM = """
from datetime import timedelta
from typing import assert_type

import duecall

def blocking(client: duecall.Client) -> None:
    assert_type(client.schedule("u", at=timedelta(1), json={}), duecall.Scheduled)
    assert_type(next(client.jobs(status="dead")), duecall.Job)
    client.schedule("u", at=5)  # wrong
    client.jobs(status="asleep")  # wrong
    duecall.Clint  # wrong

async def waiting(client: duecall.AsyncClient) -> None:
    assert_type(await client.bulk([duecall.item("u")]), duecall.Changes)
    assert_type(await anext(client.executions(tag="a")), duecall.Execution)
    client.cancel("id")  # wrong
"""


def test_a_type_checker_sees_each_clients_own_signatures(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    report, _, _ = api.run([str(tmp_path / "program.py"), f"--cache-dir={tmp_path}"])

    wrong = [n for n, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")]
    assert list(map(int, re.findall(r"program\.py:(\d+): error", report))) == wrong, report

import re
import subprocess

from tests.harness import Server, eventually


def test_the_printed_curl_line_shows_a_request_arrive(database):
    with Server(database, command="dev", allow=()) as server:
        line = eventually(lambda: re.search(r"^curl .*\n", server.stdout, re.MULTILINE))[0]
        printed = server.stdout

        subprocess.run(line, shell=True, check=True, capture_output=True)

        api = server.api()
        [job] = api.jobs()
        job = api.wait_for(job["id"], "completed")
        eventually(lambda: job["body"] in server.stdout.removeprefix(printed), "the receiver")
        assert [execution["jobId"] for execution in api.executions()] == [job["id"]]


def test_a_later_start_prints_a_line_that_works_too(sqlite_database, target):
    with Server(sqlite_database, command="dev", allow=()) as server:
        api = server.api()
        server.restart()
        line = eventually(lambda: re.search(r"^curl .*\n", server.stdout, re.MULTILINE))[0]
        subprocess.run(line, shell=True, check=True, capture_output=True)
        assert len(api.jobs()) == 1
        # Any loopback target is allowed, not just the built-in one.
        api.wait_for(api.add(target.url()), "completed")

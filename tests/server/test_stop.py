"""Stopping a server, politely or not, and what the next start makes of it."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.harness import Reply, Server, alive, eventually, from_now, instant

# On PostgreSQL a dead node's attempts are rescued only after this much silence.
QUICK_RESCUE = ("--rescue-seconds", 2)


def takes_no_calls(api):
    try:
        return api.get("/readyz").status_code == 503
    except httpx.TransportError:
        return True


@pytest.mark.parametrize("whom", ["the main process", "every process"])
def test_sigterm_lets_an_attempt_in_flight_finish(database, target, whom):
    with Server(database) as server:
        api, processes = server.api(), server.processes()
        job_id = api.add(target.script("/", Reply(hang=True)))
        target.first()

        # systemd signals every process of a service.
        for process in processes if whom == "every process" else processes[:1]:
            process.terminate()
        eventually(lambda: takes_no_calls(api))
        assert server.process.poll() is None
        target.release()

        assert server.process.wait(20) == 0
        eventually(lambda: not alive(processes))
        assert "Traceback" not in server.stderr
        server.start()
        assert [execution["status"] for execution in api.attempts(job_id)] == ["succeeded"]
        assert len(target.requests()) == 1


def test_an_attempt_that_outlasts_the_grace_is_made_again(database, target):
    with Server(database, "--grace-seconds", 0.2, *QUICK_RESCUE) as server:
        api = server.api()
        job_id = api.add(target.script("/", Reply(hang=True), 200))
        target.first()
        assert server.stop() == 0
        server.start()
        api.wait_for(job_id, "completed")
        assert [one["errorCode"] for one in api.attempts(job_id)] == ["ERR_INTERRUPTED", None]


def test_a_second_signal_cuts_the_grace_short(sqlite_database, target):
    with Server(sqlite_database, "--grace-seconds", 3600) as server:
        api = server.api()
        api.add(target.script("/", Reply(hang=True)))
        target.first()
        server.process.terminate()
        eventually(lambda: takes_no_calls(api))
        assert server.stop() == 0


def test_ctrl_c_stops_it_quietly(sqlite_database):
    with Server(sqlite_database) as server:
        processes = server.processes()
        for process in processes:
            process.send_signal(signal.SIGINT)
        assert server.process.wait(20) == 0
        eventually(lambda: not alive(processes))
        assert "Traceback" not in server.stderr


def test_when_any_process_is_killed_the_others_do_not_linger(sqlite_database, target):
    with Server(sqlite_database) as server:
        for victim in range(len(server.processes())):
            if victim:
                server.start()
            server.api().add(target.script(f"/{victim}", Reply(hang=True)))
            target.first(f"/{victim}")
            processes = server.processes()
            processes[victim].kill()
            assert server.process.wait(20) != 0
            eventually(lambda: not alive(processes), timeout=20)  # noqa: B023 - called at once


def test_after_a_kill_all_that_was_acknowledged_is_sent(database, target):
    acknowledged = []

    def call_until_cut_off(api):
        with suppress(httpx.TransportError):
            while (response := api.try_schedule(target.url(), from_now(0.3))).is_success:
                acknowledged.append(response.json()["triggerId"])

    def received():
        return {request.header("duecall-trigger-id") for request in target.requests()}

    with Server(database, *QUICK_RESCUE) as server, ThreadPoolExecutor() as pool:
        callers = [pool.submit(call_until_cut_off, server.api()) for _ in range(4)]
        try:
            target.wait_for(20)
        finally:
            server.kill()
        for caller in callers:
            caller.result()
        server.start()
        eventually(lambda: received() >= set(acknowledged), "every acknowledged job")


def test_interrupted_jobs_run_again_for_free_but_a_single_attempt_is_dead(database, target):
    def add(path, *replies, **policy):
        return api.add(target.script(path, Reply(hang=True), *replies), **policy)

    with Server(database, *QUICK_RESCUE) as server:
        api = server.api()
        single = add("/single", 200, retry_max_attempts=1)
        twice = {"retry_max_attempts": 2, "retry_initial_delay": 0}
        others = [add(f"/{n}", 500, 200, **twice) for n in range(10)]
        target.wait_for(11)

        server.kill()
        server.start()

        for job_id in others:
            api.wait_for(job_id, "completed")
            interrupted, failed, _ = api.attempts(job_id)
            assert (interrupted["errorKind"], failed["httpStatus"]) == ("unknown", 500)
        api.wait_for(single, "dead")
        [execution] = api.attempts(single)
        assert (execution["errorCode"], execution["isDeadLetter"]) == ("ERR_INTERRUPTED", True)
        assert len(target.requests("/single")) == 1


def test_a_slow_target_is_not_taken_for_a_dead_node(database, target):
    with Server(database, *QUICK_RESCUE) as server:
        api = server.api()
        api.wait_for(api.add(target.script("/", Reply(delay=3.5))), "completed", attempts=1)
        assert len(target.requests()) == 1


def test_generators_catch_up_after_a_restart_and_repeat_nothing(database, target):
    def ticks(path):
        return sorted(instant(one.header("duecall-scheduled-at")) for one in target.requests(path))

    with Server(database) as server:
        api = server.api()
        api.add(target.url("/each"), "cron(* * * * * *)", run_missed=True)
        api.add(target.url("/once"), "cron(* * * * * *)")
        target.first("/each")
        target.first("/once")
        server.stop()
        back_at = from_now(3)
        eventually(lambda: from_now(0) > back_at, "three occurrences to be missed")
        server.start()
        eventually(lambda: min(ticks("/each")[-1], ticks("/once")[-1]) > instant(back_at))
        server.stop()

    each, once = ticks("/each"), ticks("/once")
    assert each == [each[0] + n for n in range(len(each))]
    assert len(set(once)) == len(once)
    assert len([at for at in once if instant(back_at) - 3 < at <= instant(back_at)]) <= 1

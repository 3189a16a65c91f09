"""Work that costs many bytes or much time must stay in bounds, and hold up no other project."""

import time
from functools import partial
from itertools import product
from random import Random

from bench import calls, firing
from bench.bystander import bystander
from bench.timing import now_ms
from tests.harness import eventually
from tests.harness.projects import create_projects

# Random, so that PostgreSQL cannot compress it.
_MEGABYTE = Random(0).randbytes(1_000_000)


def _megabyte(number):
    """Returns a body of 1 MB that differs for each number."""
    return b"%09d" % number + _MEGABYTE[9:]


def huge_bodies(rig):
    """2,000 jobs of 1 MB for 40 origins: peak memory, and another project's lateness."""
    with rig.node(origins=40, most_seconds=300) as node:
        [other_key] = create_projects(node.database, 1)
        server = node.usage.without_database()
        with server.watching_memory() as memory:
            volley = firing.arm(node, rig.count(2000), firing.through_calls(body=_megabyte))
        yield "storing", memory
        with server.watching_memory() as memory, bystander(node, other_key) as other:
            burst = volley.collect().as_burst()
        yield "sending", burst | memory
        yield "another project meanwhile", other


def recurring_bodies(rig):
    """The bytes written in 15 s by 30 rules that send 1 MB every second."""
    seconds = rig.seconds(15)
    with rig.node(most_seconds=seconds + 60) as node:
        for number in range(rig.count(30)):
            url = node.sink.url(f"tick/{number}")
            node.api.schedule(url, "cron(* * * * * *)", body=_megabyte(number))
        time.sleep(rig.seconds(2))  # The writing of the generators themselves is not counted.
        written, before = node.usage.write_meter(), node.sink.count("tick")
        time.sleep(seconds)
        fired = eventually(lambda: node.sink.count("tick") - before, "a rule to fire")
        yield f"in {seconds} s", {"fired": fired, "written_mb": written() / 2**20}


def rare_rules(rig):
    """Another project's wait while `/bulk` gives 10,000 generators rare rules, or cancels them."""
    numbers = range(rig.count(10_000))
    with rig.node(most_seconds=300) as node:
        [other_key] = create_projects(node.database, 1)
        url = node.sink.url("later")

        def upserts(rule):
            return [calls.item(url, rule(n), customKey=f"g-{n}") for n in numbers]

        node.api.bulk(upserts=upserts(lambda _: "cron(0 9 29 2 *)"))

        def moves(rule):
            return [{"customKey": f"g-{n}", "scheduledAt": rule(n)} for n in numbers]

        def cancels(_rule):
            return [{"customKey": f"g-{n}"} for n in numbers]

        turns = [*product((True, False), (moves, upserts)), (False, cancels)]
        for turn, (dry_run, entries) in enumerate(turns):
            name = f"{entries.__name__} of a dry run" if dry_run else f"stored {entries.__name__}"
            body = {entries.__name__: entries(partial(_rare_rule, turn)), "dryRun": dry_run}
            with bystander(node, other_key) as other:
                asked = now_ms()
                reply = node.api.post("/bulk", json=body, timeout=120)
                call = {"status": reply.status_code, "ms": now_ms() - asked}
            yield f"as {name}", call | {"errors": int(reply.is_server_error)}
            yield f"another project beside the {name}", other


def _rare_rule(turn, number):
    """Returns a rule for a fifth weekday of February, at a time of day of its own."""
    return f"cron({number % 60} {number // 60 % 60} {number // 3600 % 24} * 2 {turn + 1}#5)"

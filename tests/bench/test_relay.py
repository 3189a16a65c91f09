"""The relay that stands for a network: it holds replies back, and counts round trips."""

import time

import psycopg

from tests.harness.relay import Relay, relay_process


def test_statements_cost_a_round_trip_each_unless_they_are_sent_together(postgres):
    with (
        Relay(postgres.port) as relay,
        psycopg.connect(relay.before(postgres.url()), autocommit=True) as connection,
    ):
        before = relay.round_trips
        for _ in range(3):
            connection.execute("SELECT 1")
        assert relay.round_trips - before == 3

        relay.delay_ms, before = 300, relay.round_trips
        with connection.pipeline():
            cursors = [connection.execute("SELECT %s", [number]) for number in range(3)]
        assert [cursor.fetchone() for cursor in cursors] == [(0,), (1,), (2,)]
        assert relay.round_trips - before <= 2  # psycopg syncs once more as it leaves the block.


def test_a_large_reply_comes_whole_and_no_sooner_than_the_delay(postgres):
    with (
        relay_process(postgres.port, delay_ms=30) as port,
        psycopg.connect(postgres.url(), port=port, autocommit=True) as connection,
    ):
        asked = time.monotonic()
        assert connection.execute("SELECT repeat('ab', 1000000)").fetchone() == ("ab" * 10**6,)
        assert time.monotonic() - asked >= 0.03

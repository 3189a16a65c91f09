"""Intervals and starts that were written in local time, when the zone data changes."""

import pytest

from duecall.store.commands import PauseGenerator, ResumeGenerator
from tests.zones.test_new_data import change  # noqa: F401 - a fixture
from tests.zones.timeline import ZONE, look_round, run_until

# ruff: noqa: F811


@pytest.mark.parametrize("rule", ["every(1 day)", "every(24 hours)", "cron(0 9 * * *)"])
@pytest.mark.parametrize("fired_before", [False, True])
def test_each_occurrence_fires_once_at_its_local_time(rig, change, rule, fired_before):
    rig.schedule(scheduled_at=rule, starts_at="2030-06-01 09:00", timezone=ZONE)
    if fired_before:
        assert run_until(rig, f"06-01 {change.old}") == [f"06-01 {change.old}"]
    change.upgrade()
    look_round(rig)
    days = ["06-01", "06-02", "06-03"][fired_before:]
    assert run_until(rig, "06-04 00:00") == [f"{day} {change.new}" for day in days]


def test_a_paused_interval_resumes_by_the_new_data(rig, change):
    made = rig.schedule(scheduled_at="every(1 week)", starts_at=f"2030-06-01 09:00[{ZONE}]")
    rig.do(PauseGenerator(made))
    change.upgrade()
    look_round(rig)
    rig.do(ResumeGenerator(made))
    assert run_until(rig, "06-09 00:00") == [f"06-01 {change.new}", f"06-08 {change.new}"]

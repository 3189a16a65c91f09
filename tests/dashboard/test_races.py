"""An action never undoes a change that is on its way to the database while the action checks."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from duecall.store import open_database
from tests.dashboard.test_trigger_pages import form_of
from tests.dashboard.test_truthful_pages import hidden
from tests.harness import ok


@pytest.fixture
def race(server, api, visitor):
    """`race(theirs, path, ...)` sends a form while the change `theirs()` waits for the database."""

    def run(theirs, path, **form):
        form["csrf"] = visitor.token()
        with ThreadPoolExecutor() as pool, open_database(server.database) as db:
            with db.writing([api.project.number]):
                first = pool.submit(theirs)
                time.sleep(0.25)
                second = pool.submit(visitor.post, path, data=form)
                time.sleep(0.25)
            ok(first.result())
            assert second.result().status_code != 500

    return run


def test_a_new_trigger_does_not_cancel_a_rule_that_just_took_its_key(race, visitor, api, target):
    rule = {"url": target.url(), "scheduledAt": "cron(0 0 1 1 *)", "customKey": "nightly"}
    form = rule | {"scheduledAt": "2099-01-01", "method": "POST", "once": "1"}
    race(lambda: api.post("/triggers", json=rule), "/ui/schedule", **form)
    [generator] = api.generators()
    assert generator["status"] == "active"
    assert visitor.submit("/ui/schedule", **form, confirmed=generator["id"]).status_code == 303


def test_an_edit_overwrites_only_what_its_question_showed(race, visitor, api, target):
    job = api.add(target.url(), "2099-01-01")
    path = f"/ui/triggers/{job}/edit"
    form = form_of(visitor.get(path)) | {"title": "mine"}
    form["confirmed"] = hidden(visitor.submit(path, **form), "confirmed")
    race(lambda: api.patch(f"/jobs/{job}", json={"title": "theirs"}), path, **form)
    assert api.job(job)["title"] == "theirs"


def test_skip_next_spares_the_occurrence_of_a_new_rule(race, visitor, api, target):
    id = api.add(target.url(), "cron(0 0 1 1 *)")
    shown = re.search(r'"shown": "(.*?)"', visitor.get(f"/ui/recurring/{id}").text)[1]
    rule = {"scheduledAt": "cron(0 0 1 6 *)"}
    race(lambda: api.patch(f"/generators/{id}", json=rule), f"/ui/recurring/{id}/skip", shown=shown)
    assert api.jobs(status="cancelled") == []


def test_retry_now_does_not_send_a_job_that_was_just_cancelled(race, api, target):
    api.set_retry_policy(retryMaxAttempts=2, retryOn="non_2xx", retryInitialDelaySeconds=600)
    job = api.add(target.script("/down", 500))
    api.wait_for(job, "retrying")
    form = {"triggeredBy": "retry", "shown": "1 retrying"}
    race(lambda: api.cancel(job), f"/ui/triggers/{job}/run", **form)
    assert api.job(job)["status"] == "cancelled"


@pytest.mark.parametrize("name", ["alerts", "callbacks"])
def test_a_url_that_was_just_set_stays(race, api, target, name):
    theirs = {"url": target.url("/theirs")}
    form = {"url": target.url("/mine"), "dead": "on"}
    race(lambda: api.put(f"/project/{name}", json=theirs), f"/ui/settings/{name}", **form)
    assert api.read(f"/project/{name}")["url"] == theirs["url"]


def test_a_credential_that_was_just_added_stays(race, api, target):
    theirs = {"urlPrefix": target.url("/theirs"), "headers": {"x-key": "theirs"}}
    form = {"name": "shop", "urlPrefix": target.url("/mine"), "headers": "x-key: mine"}
    race(lambda: api.put("/credentials/shop", json=theirs), "/ui/credentials", **form)
    assert api.read("/credentials/shop")["urlPrefix"] == theirs["urlPrefix"]


def test_the_offer_leaves_a_hold_that_was_just_set(race, api):
    theirs = {"holdSeconds": 60}
    race(lambda: api.put("/project/outage-policy", json=theirs), "/ui/settings/offer?answer=yes")
    assert api.read("/project/outage-policy") == theirs

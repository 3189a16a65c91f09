"""Settings ask before they overwrite, history is in words, and pages agree about a window."""

import re
from datetime import UTC, datetime

import pytest

from tests.harness import ok


@pytest.mark.parametrize("name", ["alerts", "callbacks"])
def test_a_stored_url_is_replaced_only_after_a_question_that_names_it(visitor, api, target, name):
    mine, first, second = (target.url(path) for path in ("/mine", "/first", "/second"))

    def save(**answer):
        return visitor.submit(f"/ui/settings/{name}", url=mine, dead="on", **answer).text

    ok(api.put(f"/project/{name}", json={"url": first}))
    assert first in save()
    ok(api.put(f"/project/{name}", json={"url": second}))
    assert second in save(confirmed=first)
    assert api.read(f"/project/{name}")["url"] == second
    save(confirmed=second)
    assert api.read(f"/project/{name}")["url"] == mine


def test_history_has_the_words_of_the_forms(visitor, api, target):
    ok(api.put("/project/outage-policy", json={"holdSeconds": 5400}))
    api.set_tag_policy("mail", ordered=True, maxConcurrency=2, retryMaxAttempts=4)
    api.add(target.url(), "2099-01-01", tags="mail")
    ok(api.post("/jobs/cancel", json={"filter": {"tag": "mail"}}))
    history = visitor.get("/ui/history").text
    assert "<td>the key “first key”</td>" in history
    details = " ".join(re.findall(r'class="details">(.*?)<', history))
    for words in ("Longest wait: 1 h 30 min", "Ordered: yes", "Attempts: 4", "Matched: 1"):
        assert words in details
    assert not re.search("[a-z][A-Z]", details)


def test_a_rules_page_shows_the_starts_that_its_preview_showed(visitor, api, target):
    rule = {"scheduledAt": "cron(0 3 1 1 *)", "window": "09:00-17:00"}
    id = ok(api.post("/triggers", json={"url": target.url(), **rule}))["triggerId"]

    def coming(response):
        return re.findall(r'class="coming"><p>.*?datetime="([^"]+)"', response.text)

    previewed = coming(visitor.submit("/ui/schedule/preview", **rule))
    assert "-01-01T09:00" in previewed[0]
    assert coming(visitor.get(f"/ui/recurring/{id}")) == previewed
    assert f'datetime="{previewed[0]}"' in visitor.get("/ui/recurring").text


def test_run_now_says_when_a_window_holds_the_run_back(visitor, api, target):
    hour = datetime.now(UTC).hour
    closed = f"{(hour + 3) % 24:02}:00-{(hour + 4) % 24:02}:00"
    for window, said in ((closed, "waits for its window"), (None, "is due now")):
        id = api.add(target.url(), "cron(0 3 1 1 *)", window=window)
        assert said in visitor.submit(f"/ui/recurring/{id}/run").text


def test_the_refusal_of_a_header_names_it_in_the_forms_words(visitor, target):
    for path in ("/ui/schedule", "/ui/schedule/preview"):
        refusal = visitor.submit(path, url=target.url(), scheduledAt="now", headers="Host: x")
        assert "Header host: duecall decides" in refusal.text


def test_a_timeout_that_is_no_number_is_told_one_range(visitor, target):
    refusal = visitor.submit("/ui/schedule", url=target.url(), timeoutSeconds="soon")
    assert "is not a number from 0.001 to 86400<" in refusal.text

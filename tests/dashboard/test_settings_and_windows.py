"""Settings ask before they overwrite, history is in words, and pages agree about a window."""

import re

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


def test_history_has_the_words_of_the_forms(visitor, api):
    ok(api.put("/project/outage-policy", json={"holdSeconds": 5400}))
    api.set_tag_policy("mail", ordered=True, maxConcurrency=2, retryMaxAttempts=4)
    details = " ".join(re.findall(r'class="details">(.*?)<', visitor.get("/ui/history").text))
    for words in ("Longest wait: 1 h 30 min", "Ordered: yes", "At once: 2", "Attempts: 4"):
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

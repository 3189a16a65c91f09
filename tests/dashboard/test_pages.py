"""What every page and action answers, and to whom."""

import re
from html import unescape

import pytest

from duecall.dashboard.app import PAGES
from tests.dashboard.users import Visitor
from tests.harness import ok, refusal

PRIVATE = [page for page in PAGES if page.needs != "nothing"]
ACTIONS = [page.path for page in PRIVATE if page.method == "POST"]


def filled(path, id):
    return path.replace("{id}", id).replace("{action}", "replay")


def test_a_second_user_sees_nothing_and_changes_nothing(
    visitor, new_visitor, new_project, api, ids
):
    stranger = new_visitor(new_project())
    revealing = 0
    for page in PRIVATE:
        named = "{id}" in page.path
        url = filled(page.path, ids[page.path.split("/")[2]] if named else "")
        if page.method == "GET":
            own, theirs = visitor.get(url), stranger.get(url)
            assert (own.status_code, theirs.status_code) == (200, 404 if named else 200), url
            assert "classified" not in theirs.text, url
            assert "default-src 'none'" in own.headers["content-security-policy"]
            revealing += "classified" in own.text
        elif named:
            assert stranger.submit(url).status_code == 404, url
    assert revealing >= 9
    assert stranger.submit("/ui/project", project=api.project.number).status_code == 404
    refusal(stranger.get(f"/jobs/{ids['triggers']}"), 404)
    assert api.job(ids["triggers"])["attempts"] == 1


def test_without_a_session_every_page_leads_to_sign_in(server):
    with Visitor(server.url, cookies={"duecall_session": "made-up"}) as nobody:
        for page in PRIVATE:
            response = nobody.request(page.method, filled(page.path, "1"))
            assert response.headers["location"].startswith("/ui/sign-in"), page.path
        refusal(nobody.get("/jobs"), 401)


def test_no_action_is_taken_without_the_token_or_from_another_site(visitor, new_visitor, api):
    token, anothers = visitor.token(), new_visitor(api).token()
    for path in ACTIONS:
        for given, headers in [
            ("", {}),
            (anothers, {}),
            (token, {"sec-fetch-site": "same-site"}),
            (token, {"origin": "http://other.example"}),
        ]:
            response = visitor.post(filled(path, "1"), data={"csrf": given}, headers=headers)
            assert response.status_code == 403, (path, headers)


def test_a_session_works_on_the_api_and_needs_its_token_for_a_change(visitor, api):
    path, patch = "/project/retry-policy", {"retryMaxAttempts": 9}
    assert "x-csrf-token" in refusal(visitor.put(path, json=patch), 403)
    assert ok(visitor.get(path))["retryMaxAttempts"] == 3
    token = {"x-csrf-token": visitor.token()}
    refusal(visitor.put(path, json=patch, headers=token | {"sec-fetch-site": "cross-site"}), 403)
    ok(visitor.put(path, json=patch, headers=token))
    assert api.read(path)["retryMaxAttempts"] == 9


def test_a_tab_left_on_one_project_cannot_act_on_the_next(new_visitor, new_project):
    one, other = sorted([new_project(), new_project()], key=lambda api: api.project.name)
    visitor = new_visitor(one, other)
    old_token = visitor.token()
    visitor.submit("/ui/project", project=other.project.number)
    assert (
        visitor.post("/ui/settings/hold", data={"csrf": old_token, "hours": 1}).status_code == 403
    )
    visitor.submit("/ui/settings/hold", hours=2)
    holds = [api.read("/project/outage-policy")["holdSeconds"] for api in (one, other)]
    assert holds == [None, 7200]


def test_a_user_with_no_project_is_told_what_to_ask_for(new_visitor):
    response = new_visitor().get("/")
    assert (response.status_code, "duecall user grant" in response.text) == (403, True)


def test_the_form_stops_at_the_quota(new_visitor, new_project, target):
    visitor = new_visitor(new_project(plan="free", limit=1))
    replies = [visitor.submit("/ui/schedule", url=target.url()) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [303, 402]


def test_a_new_policy_does_not_overwrite_one_that_exists(visitor, api):
    api.set_tag_policy("mail", maxConcurrency=3)
    assert visitor.submit("/ui/policies/tag", tag=" mail", new="true").status_code == 409
    assert api.read("/tag-policies/mail")["maxConcurrency"] == 3


def test_older_pages_keep_the_filter_and_miss_nothing(visitor, api, target):
    items = [{"url": target.url(), "scheduledAt": "2040-01-01", "tags": [t]} for t in "aab" * 30]
    api.bulk(upserts=items)
    first = visitor.get("/ui/triggers?tag=a").text
    second = visitor.get(unescape(re.search(r'id="older" href="(.*?)"', first)[1])).text
    listed = re.findall(r'id="row-(.*?)"', first + second)
    assert listed == [job["id"] for job in api.jobs(tag="a")]


@pytest.mark.parametrize("junk", ["\x00", "-1", "nan", "1e999", "9" * 30, "é%d\n", "a" * 9000])
def test_no_field_breaks_a_page(visitor, target, junk):
    filters = "q tag status from cursor httpStatus errorKind customKey hours generatorId"
    for path in ("/ui/stats", "/ui/triggers", "/ui/dead-letters", "/ui/recurring"):
        for name in filters.split():
            assert visitor.get(path, params={name: junk}).status_code in (200, 400), (path, name)
    token = visitor.token()
    for path, names in {
        "schedule/preview": "url scheduledAt timezone headers method tags expiresAt customKey",
        "policies/preview": "maxAttempts initialDelaySeconds maxDelaySeconds strategy",
        "policies/tag": "tag count maxConcurrency requestTimeoutSeconds",
        "settings/hold": "hours",
        "settings/alerts": "url",
        "keys": "name",
    }.items():
        for name in names.split():
            form = {"csrf": token, "url": target.url(), "tag": "a", name: junk}
            assert visitor.post(f"/ui/{path}", data=form).status_code < 500, (path, name)

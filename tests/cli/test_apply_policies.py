"""A file for `apply` may hold policies, and cancels only what its question listed."""

import json

import click
import pytest

FILE = """\
scope: mail
retryPolicy:
  retryMaxAttempts: 8
  retryJitter: yes
tagPolicies:
  mail:
    rateLimit: {count: 10, perSeconds: 1}
    retryMaxAttempts: 3
  tenant:*:
    maxConcurrency: ${LIMIT:-2}
items:
  - customKey: digest
    url: http://127.0.0.1:1/digest
    scheduledAt: 2040-01-01
"""


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def apply(cli, tmp_path):
    def apply(content, *options, name="a.yml", **settings):
        (tmp_path / name).write_text(content)
        return cli("apply", tmp_path / name, *options, **settings)

    return apply


def policies(api):
    return api.read("/project/retry-policy"), api.read("/tag-policies")["tagPolicies"]


def test_policies_are_planned_and_then_set_once(apply, api):
    before = policies(api)
    plan = apply(FILE, "--dry-run").stdout
    assert "    - retryMaxAttempts: 3\n    + retryMaxAttempts: 8\n" in plan
    assert "+ tag policy tenant:*  (maxConcurrency)\n    + maxConcurrency: 2\n" in plan
    assert policies(api) == before
    assert "Policies: 1 updated, 2 created." in apply(FILE).stdout
    assert api.read("/project/retry-policy")["retryJitter"] is True
    assert api.read("/tag-policies/mail")["rateLimit"] == {"count": 10, "perSeconds": 1}
    assert apply(FILE).stdout == "Policies: 3 unchanged.\nScope mail: 1 unchanged.\n"


def test_a_field_that_is_taken_out_is_cleared_but_a_pause_stays(apply, api):
    apply(FILE)
    api.set_tag_policy("mail", paused=True)
    shorter = FILE.replace("    retryMaxAttempts: 3\n", "")
    listed = json.loads(apply(shorter, "--json").stdout)["policies"]
    assert {"tag": "mail", "operation": "updated", "changedFields": ["retryMaxAttempts"]} in listed
    mail = api.read("/tag-policies/mail")
    assert (mail["paused"], mail["retryStrategy"]) == (True, "none")


def test_toml_holds_them_too(apply, api):
    apply('[tagPolicies."a:*"]\nmaxConcurrency = 4\n', "--allow-empty", name="a.toml")
    assert api.read("/tag-policies/a:*")["maxConcurrency"] == 4


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("count: 10", "count: 0", "a.yml:7: tagPolicies.mail.rateLimit.count: "),
        ("retryJitter", "jitter", "a.yml:4: retryPolicy.jitter: "),
        ("  mail:", "  no tag:", "is not a tag"),
        ("2040-01-01", "soon", "a.yml:14: scheduledAt: "),
    ],
)
def test_a_fault_anywhere_changes_nothing(apply, api, old, new, said):
    before = policies(api)
    assert said in apply(FILE.replace(old, new), code=2).stderr
    assert (policies(api), api.jobs()) == (before, [])


def test_what_arrives_during_the_question_is_not_cancelled(apply, api, monkeypatch):
    def item(key):
        return {"customKey": key, "url": "http://127.0.0.1:1/", "scheduledAt": "2040-01-01"}

    api.declare([item("seen")])
    monkeypatch.setattr(click, "confirm", lambda *_, **__: api.declare([item("seen"), item("new")]))
    assert "just gained" in apply(json.dumps([item("mine")]), name="a.json", code=5).stderr
    assert {job["customKey"] for job in api.jobs(status="registered")} == {"seen", "new"}

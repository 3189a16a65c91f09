"""The dashboard over a big database."""

import secrets

from bench.history import filled
from bench.workloads.size import OLD_KEY, page_ms
from tests.harness import Api, ok, run_duecall

_PAGES = (
    "/",
    "/?hours=168",
    "/ui/stats",
    "/ui/outages",
    "/ui/triggers",
    "/ui/triggers?status=dead",
    "/ui/triggers?tag=tenant:7",
    "/ui/triggers?from=now",
    "/ui/triggers?q={key}",
    "/ui/triggers?q=order-",
    "/ui/triggers?tag=tenant:*",
    "/ui/triggers/{job}",
    "/ui/triggers/{job}/duplicate",
    "/ui/executions",
    "/ui/executions?tag=email",
    "/ui/executions?q=order-",
    "/ui/executions/{execution}",
    "/ui/dead-letters",
    "/ui/dead-letters?tag=billing",
    "/ui/dead-letters?q=order-",
    "/ui/recurring",
    "/ui/recurring?q=g-",
    "/ui/recurring/{generator}",
    "/ui/recurring/{generator}/edit",
    "/ui/policies",
    "/ui/policies/tag?tag=tenant:*",
    "/ui/schedule",
    "/ui/keys",
    "/ui/settings",
    "/ui/members",
    "/ui/credentials",
    "/ui/history",
    "/ui/account",
)


def dashboard(rig):
    """Each page, with 1,000,000 pending jobs and as many executions."""
    with (
        filled(rig, rig.count(1_000_000)) as (database, key),
        rig.sink() as sink,
        rig.serve(database, sink, key) as node,
        Api(node.api.url, None) as browser,
    ):
        _sign_in(browser, database)
        node.api.set_tag_policy("tenant:*", maxConcurrency=2)
        examples = {
            "key": OLD_KEY,
            "job": node.api.jobs(customKey=OLD_KEY)[0]["id"],
            "execution": node.api.executions(customKey=OLD_KEY)[0]["id"],
            "generator": node.api.generators(limit=1)[0]["id"],
        }
        slowest = 0
        for page in _PAGES:
            slowest = max(slowest, ms := page_ms(browser, page.format(**examples)))
            yield page, {"ms": ms}
        ok(node.api.delete("/tag-policies/tenant:*"))  # Other workloads use this database too.
        yield "slowest page", {"ms": slowest}


def _sign_in(browser, database):
    """As a new user each time, since the database may have served an earlier run."""
    email, password = f"{secrets.token_hex(6)}@example.com", secrets.token_hex()
    options = ["--project=default", "--password-stdin", f"--database={database}"]
    run_duecall("user", "add", email, *options, input=password, check=True)
    browser.post("/ui/sign-in", data={"email": email, "password": password})

"""Calls and replies that are large, or many at once, stay within a worker's means."""

from tests.harness import at_once, ok, refusal


def test_many_small_bulks_at_once_are_all_taken(api, item):
    replies = at_once(24, lambda n: api.post("/bulk", json={"upserts": [item(f"key-{n}")]}))
    assert {reply.status_code for reply in replies} == {200}


def test_a_huge_list_or_entry_is_refused_without_being_decoded(api):
    zeros = b"0," * 5_000_000 + b"0"
    assert "over 10,000" in refusal(api.post("/bulk", content=b'{"upserts":[%s]}' % zeros), 413)
    assert "items[0]" in refusal(api.post("/declare", content=b'{"items":[[%s]]}' % zeros), 413)


def test_a_large_call_may_use_every_field(api, item):
    large = [item(key, body="x" * 600_000) for key in "ab"]
    ok(api.post("/declare", json={"items": large, "scope": "s", "dryRun": True}))
    ok(api.post("/bulk", json={"upserts": large, "cancels": [], "moves": [], "dryRun": True}))


def test_a_page_of_large_jobs_ends_early_and_its_cursor_loses_none(api, item):
    keys = [f"key-{n}" for n in range(70)]
    ok(api.post("/bulk", json={"upserts": [item(k, headers={"x": "y" * 50_000}) for k in keys]}))
    first = ok(api.get("/jobs?limit=100"))
    rest = ok(api.get(f"/jobs?limit=100&cursor={first['nextCursor']}"))
    assert rest["nextCursor"] is None
    assert sorted(job["customKey"] for job in first["jobs"] + rest["jobs"]) == sorted(keys)

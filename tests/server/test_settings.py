"""Settings reach the server, as options and as variables."""

import ssl

import pytest
import trustme

from tests.harness import Reply, Server, Target, refusal

LIMITS = {
    "max-body-bytes": 10,
    "max-header-bytes": 50,
    "max-url-bytes": 40,
    "max-key-length": 5,
    "max-tag-length": 3,
    "max-tags": 2,
    "max-items": 2,
    "max-bulk-bytes": 500,
    "max-response-bytes": 4,
    "max-year": 2100,
}


@pytest.mark.parametrize("given_as", ["options", "variables"])
def test_each_limit_is_a_setting(sqlite_database, target, given_as):
    options = [f"--{name}={value}" for name, value in LIMITS.items()]
    variables = {f"DUECALL_{k.upper().replace('-', '_')}": str(v) for k, v in LIMITS.items()}
    if given_as == "options":
        # An option wins over its variable.
        variables = dict.fromkeys(variables, "3000")
    else:
        options = []
    url = target.script("/", Reply(body=b"123456"))
    with Server(sqlite_database, *options, env=variables) as server:
        api = server.api()
        for excess in [
            {"body": b"x" * 11},
            {"headers": {"x-a": "x" * 51}},
            {"url": url.ljust(41, "x")},
            {"custom_key": "x" * 6},
            {"tags": "four"},
            {"tags": "a,b,c"},
            {"at": "2101-01-01"},
        ]:
            assert api.try_schedule(**{"url": url, **excess}).status_code in (400, 413), excess
        assert api.post("/bulk", json={"upserts": [{"url": url}] * 3}).status_code in (400, 413)
        refusal(api.post("/bulk", content="{}".ljust(501)), 413)

        api.wait_for(api.add(url, body=b"x" * 10, custom_key="x" * 5, tags="one,two"), "completed")
        assert api.executions()[0]["responseBody"] == "1234"


def test_loopback_is_refused_unless_it_is_allowed(database, target):
    with Server(database, allow=()) as server:
        api = server.api()
        assert "--allow-target" in refusal(api.try_schedule(target.url()), 400)
        response = api.post("/bulk", json={"upserts": [{"url": target.url()}]})
        assert "--allow-target" in refusal(response, 400)

        # A name passes until it is resolved, and is then not retried, whatever the policy.
        by_name = api.add(f"http://localhost:{target.port}/", retry_on="non_2xx")
        api.wait_for(by_name, "dead", attempts=1)
        [blocked] = api.executions()
        assert (blocked["errorKind"], blocked["errorCode"]) == (
            "invalid_request",
            "ERR_TARGET_BLOCKED",
        )
        assert target.requests() == []


def test_https_is_verified_and_a_private_ca_can_be_trusted(sqlite_database, tmp_path):
    def target_certified_by(ca):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        ca.issue_cert("127.0.0.1").configure_cert(tls)
        return Target(tls=tls)

    private = trustme.CA()
    private.cert_pem.write_to_path(tmp_path / "ca.pem")
    with (
        target_certified_by(private) as trusted,
        target_certified_by(trustme.CA()) as unknown,
        Server(sqlite_database, "--ca-file", tmp_path / "ca.pem") as server,
    ):
        api = server.api()
        api.wait_for(api.add(trusted.url()), "completed")
        job = api.wait_for(api.add(unknown.url()), "retrying")
        assert api.attempts(job["id"])[0]["errorKind"] == "tls"
        assert unknown.requests() == []

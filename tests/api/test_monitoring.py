"""Health checks, the OpenAPI document and metrics."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import ok


def series(api):
    response = api.get("/metrics")
    assert response.status_code == 200
    return [
        one for family in text_string_to_metric_families(response.text) for one in family.samples
    ]


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/openapi.json"])
def test_these_need_no_key(keyless, path):
    assert keyless.get(path).status_code == 200


def test_the_openapi_document_covers_the_contract(api):
    paths = ok(api.get("/openapi.json"))["paths"]
    assert {"/schedule", "/cancel", "/bulk", "/declare", "/jobs", "/executions"} <= paths.keys()
    assert {"get", "post", "put", "patch", "delete"} <= paths["/schedule"].keys()


def test_metrics_show_a_projects_own_series(api, new_project, url):
    def attempts(caller):
        return sum(one.value for one in series(caller) if one.name == "duecall_attempts_total")

    api.wait_for(api.add(url), "completed")
    assert (attempts(api), attempts(new_project())) == (1, 0)
    assert all(one.name.startswith("duecall_") for one in series(api))


def test_only_the_first_project_sees_the_nodes_series(api, server):
    own, operators = ({one.name for one in series(caller)} for caller in (api, server.api()))
    assert operators > own

"""What Schemathesis loads."""

import os
from pathlib import Path

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    """It finds the key that it calls with under `GET /keys`, and must not revoke that one."""
    if case.path_parameters.get("id") == os.environ["OWN_KEY_ID"]:
        case.path_parameters["id"] = "00000000-0000-7000-8000-000000000000"


@schemathesis.hook
def after_call(context, case, response):
    if response.status_code < 300:
        with Path("succeeded").open("a") as succeeded:
            print(case.operation.label, file=succeeded)

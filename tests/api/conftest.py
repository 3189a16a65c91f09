import pytest

from tests.harness import Api, Target, from_now


@pytest.fixture
def keyless(server):
    with Api(server.url, None) as caller:
        yield caller


@pytest.fixture
def url(target):
    return target.url("/hook")


@pytest.fixture
def item(url):
    """`item("key", title="t")` is an item for /bulk or /declare, by default far from due."""

    def build(key=None, **fields):
        named = {"customKey": key} if key else {}
        return {**named, "url": url, "scheduledAt": "2100-01-01T09:00:00Z", **fields}

    return build


@pytest.fixture
def let_pass(new_project):
    """Waits until the engine has dealt with what is due in that many seconds.

    It shows that something did not fire: a job that was due after it has.
    """

    def wait(seconds=0.2):
        bystander = new_project()
        with Target() as marker:
            bystander.wait_for(bystander.add(marker.url(), from_now(seconds)), "completed")

    return wait

"""An operator's actions over a slow link, each with a double click."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def page(page):
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    slow = {"offline": False, "latency": 100, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", slow)
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).dblclick()


def test_a_dead_letter_is_dismissed_from_its_row_on_a_phone(page, api, target):
    for _ in range(2):
        api.wait_for(api.add(target.script("/down", 500)), "dead")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/ui/dead-letters")
    expect(page.locator("#dead-count")).to_have_text("2")
    page.get_by_role("button", name="Dismiss", exact=True).first.dblclick()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.reload()
    expect(page.locator("#dead-count")).to_have_text("1")

"""Getting in and out, in a browser."""

import re

from playwright.sync_api import expect

from tests.dashboard.users import PASSWORD, add_user, printed_link
from tests.harness import Server


def enter(page, email, password, button):
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(password)
    if button != "Sign in":
        page.get_by_label("Type it again").fill(password)
    page.get_by_role("button", name=button).dblclick(delay=20)


def test_the_first_link_creates_the_owner_once_who_can_then_sign_in(new_page, sqlite_database):
    with Server(sqlite_database) as server:
        page, link = new_page(server.url), printed_link(server)
        page.goto(link)
        enter(page, "Ada@Example.com", "short", "Create the owner")
        expect(page.get_by_role("alert")).to_contain_text("10 to 1,024")
        expect(page.get_by_label("Email")).to_have_value("Ada@Example.com")
        enter(page, "Ada@Example.com", PASSWORD, "Create the owner")
        expect(page.get_by_text("Schedule your first trigger")).to_be_visible()
        assert page.evaluate("document.cookie") == ""

        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in")
        assert page.goto(link).status == 410
        page.goto("/ui/triggers?status=dead")
        enter(page, '"><script>alert(1)</script>', PASSWORD, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text("</script>' is not an address")
        enter(page, "ada@example.com", "not the password", "Sign in")
        expect(page.get_by_role("alert")).to_contain_text("wrong")
        enter(page, " ADA@example.com ", PASSWORD, "Sign in")
        expect(page).to_have_url(re.compile(r"/ui/triggers\?status=dead$"))

        page.get_by_role("link", name="Account").click()
        page.get_by_label("Current password").fill(PASSWORD)
        page.get_by_label("New password").fill("another good password")
        page.get_by_label("Type it again").fill("another good password")
        page.get_by_role("button", name="Change password").click()
        expect(page.get_by_text("Your password is changed")).to_be_visible()
        for label in ("Current password", "New password", "Type it again"):
            page.get_by_label(label).fill(PASSWORD)
        page.get_by_role("button", name="Change password").click()
        expect(page.locator(".notice:visible")).to_have_text("The current password is wrong.")

        page.goto("/ui/triggers")
        server.stop()
        expect(page.locator("#stale")).to_contain_text("does not answer")
        server.start()
        expect(page.locator("#stale")).to_be_hidden()
        assert printed_link(server) is None


def test_a_second_user_sees_nothing_of_the_first(page, new_page, new_project, server, ids):
    stranger = new_page(server.url)
    stranger.goto("/")
    enter(stranger, add_user(server, new_project()), PASSWORD, "Sign in")
    expect(stranger.get_by_text("Schedule your first trigger")).to_be_visible()
    for kind in ("triggers", "executions", "recurring"):
        for path, status in ((f"/ui/{kind}", 200), (f"/ui/{kind}/{ids[kind]}", 404)):
            page.goto(path)
            expect(page.locator("body")).to_contain_text("classified")
            assert stranger.goto(path).status == status
            assert "classified" not in stranger.content()

"""The dashboard behind nginx with TLS, over a slow link, with double clicks and two tabs."""

import shutil
import socket
import subprocess

import pytest
import trustme
from playwright.sync_api import expect

from tests.dashboard.users import PASSWORD, add_user
from tests.harness import Reply, eventually, free_port
from tests.harness.relay import Relay

NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:PORT ssl;
    ssl_certificate site.pem; ssl_certificate_key site.pem;
    location / {
      proxy_pass http://127.0.0.1:UPSTREAM;
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-Proto $scheme;
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }
  }
}
"""
REFRESH = "htmx.trigger('#live', 'refresh')"


@pytest.fixture
def database_kind():
    """The other browser tests run on SQLite."""
    return "postgresql"


@pytest.fixture
def public_url(server, tmp_path):
    """The server's address behind nginx, which ends TLS and waits 100 ms for each reply."""
    port = free_port()

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with Relay(int(server.url.rpartition(":")[2]), delay_ms=100) as relay:
        certificate = trustme.CA().issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "site.pem")
        config = NGINX.replace("PORT", str(port)).replace("UPSTREAM", str(relay.port))
        (tmp_path / "nginx.conf").write_text(config)
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        options = ["-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen([program, *options]) as nginx:
            try:
                eventually(listening)
                yield f"https://127.0.0.1:{port}"
            finally:
                nginx.terminate()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_each_action_does_what_it_showed(new_page, public_url, server, api, new_project, target):
    other = new_project()
    api.add(target.url(), "2040-01-01", tags="keep")
    api.add(target.url(), "2040-01-01", tags="drop")
    rule = api.add(target.url(), "cron(0 0 1 1 *)", tags="drop", custom_key="yearly")
    dead = api.add(target.script("/long", Reply(404, body=b"line\n" * 200)))
    page = new_page(public_url)
    page.goto("/ui/triggers?status=registered")
    page.get_by_label("Email").fill(add_user(server, api, other))
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").dblclick()
    expect(page.locator("h1")).to_have_text("Triggers")
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]

    # A link into the project that is not open leads there, and Escape closes the menu of projects.
    switch = button(page, "Switch and open it")
    if other.project.name > api.project.name:
        page.goto(f"/ui/triggers/{other.add(target.url(), '2040-01-01')}")
        switch.click()
        expect(page.locator(".project summary")).to_have_text(other.project.name)
    old_tab = page.context.new_page()
    old_tab.goto("/ui/account")
    page.goto(f"/ui/triggers/{dead}")
    switch.click()
    page.get_by_label("Project").click()
    page.keyboard.press("Escape")
    expect(page.locator(".menu")).to_be_hidden()

    # A refresh leaves a response where it was scrolled to.
    response = page.locator(".timeline pre")
    response.evaluate("pre => { pre.scrollTop = 500; pre.className = 'before' }")
    page.evaluate(REFRESH)
    expect(response).not_to_have_class("before")
    assert response.evaluate("pre => pre.scrollTop") == 500

    # A refresh that fires while a search is on its way does not drop it.
    page.goto("/ui/triggers")
    page.evaluate(f"""
        const refreshSoon = () => setTimeout(() => {REFRESH}, 30);
        const afterTyping = () => addEventListener("htmx:beforeSend", refreshSoon, {{once: true}});
        addEventListener("input", afterTyping, {{once: true}});
    """)
    page.get_by_label("Tag", exact=True).fill("drop")
    button(page, "Cancel all that match…").click()
    expect(page.locator("#dialog")).to_contain_text("Cancel 2 waiting triggers? Tagdrop")
    late = api.add(target.url(), "2040-01-01", tags="drop")
    page.get_by_label("Stop it for good").check()
    button(page, "Cancel 2").dblclick()
    eventually(lambda: len(api.jobs(status="cancelled")) == 2)
    assert (api.generator(rule)["status"], api.job(late)["status"]) == ("cancelled", "registered")

    # A form under a rule's key asks, and its yes sends the form as it was typed.
    rule = api.add(target.url(), "cron(0 0 1 1 *)", custom_key="yearly")
    page.goto("/ui/schedule")
    page.get_by_label("URL", exact=True).fill(target.url("/now"))
    page.get_by_label("Body").fill('\n"a"\n')
    page.locator("[name=customKey]").fill("yearly")
    button(page, "now").click()
    button(page, "Schedule").dblclick()
    expect(page.locator("#dialog")).to_contain_text("January")
    assert api.generator(rule)["status"] == "active"
    button(page, "Cancel the rule and schedule").click()
    assert target.first("/now").body == b'\n"a"\n'

    # The second click comes after the first was answered.
    page.wait_for_url("**/ui/triggers/*")
    page.goto("/ui/settings")
    button(page, "Add a secret").dblclick(delay=200)
    expect(page.locator("#signing pre")).to_contain_text("whsec_")
    button(page, "I have copied it").click()
    expect(button(page, "Add a secret")).to_be_visible()
    assert len(api.read("/project/signing-secrets")["signingSecrets"]) == 1

    button(old_tab, "Sign out").click()
    old_tab.wait_for_url("**/sign-in")
    assert page.reload().url.startswith(f"{public_url}/ui/sign-in")

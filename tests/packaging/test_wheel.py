"""The wheel, installed in an environment of its own and run outside the checkout."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urljoin

import pytest

from tests.harness import Api, Server

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture
def wheel(tmp_path):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    [built] = tmp_path.glob("*.whl")
    return built


def test_the_wheel_holds_the_whole_package_and_runs(wheel, tmp_path, monkeypatch, target):
    source = ROOT / "src"
    files = [file for file in (source / "duecall").rglob("*") if file.is_file()]
    wanted = {str(file.relative_to(source)) for file in files if file.suffix != ".pyc"}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted

    programs = tmp_path / "venv/bin"
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    install = [*PIP, "--python", programs / "python", "install", "--no-compile", wheel]
    subprocess.run(install, check=True)

    monkeypatch.setattr("tests.harness.server.DUECALL", [programs / "duecall"])
    with Server("duecall.db") as server, Api(server.url, None) as visitor:
        assert str(programs / "duecall") in server.processes()[0].cmdline()
        program = (
            "import sys, duecall\n"
            "duecall.Client(sys.argv[1], api_key=sys.argv[2]).schedule(sys.argv[3], json=[1])"
        )
        arguments = [server.url, server.api_key, target.url()]
        subprocess.run([programs / "python", "-c", program, *arguments], check=True)
        assert target.first().json() == [1]

        page = visitor.get("/", follow_redirects=True)
        assert (page.status_code, page.headers["content-type"][:9]) == (200, "text/html")
        assets = re.findall(r'<(?:link|script)\b[^>]*\b(?:href|src)="(?!data:)([^"]+)"', page.text)
        assert assets
        for path in [*assets, "/docs", "/openapi.json"]:
            assert visitor.get(urljoin(page.url.path, path)).status_code == 200, path
        assert server.api().get("/metrics").status_code == 200

"""`duecall-client`, built through its sdist, installed alone and run outside the checkout."""

import os
import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes
from pathlib import Path

from tests.harness import Server

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]

# It cannot import the modules that Windows lacks.
BLOCKING = """
import sys
for name in "fcntl grp pty pwd readline resource syslog termios tty".split():
    sys.modules[name] = None

import duecall
assert duecall.__file__.startswith(sys.prefix)
for name in set(duecall.__all__) - {"AsyncClient"}:
    getattr(duecall, name)

client, url = duecall.Client(), sys.argv[1]
client.schedule(url, json=[1])
changes = client.bulk(duecall.item(url, at="2099-01-01") for _ in range(600))
assert changes.summary["created"] == 600
try:
    duecall.AsyncClient
except ImportError as error:
    print(error)
"""
ASYNCHRONOUS = """
import asyncio, sys, duecall

async def main():
    async with duecall.AsyncClient() as client:
        print((await client.schedule(sys.argv[1], at="2099-01-01")).status)

asyncio.run(main())
"""


def test_it_is_small_and_calls_a_real_server(tmp_path, sqlite_database, target):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, ROOT / "clients/python"], check=True)  # The wheel comes from the sdist.
    [wheel] = tmp_path.glob("*.whl")
    server_project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith("/METADATA"):
                metadata = message_from_bytes(archive.read(name))
            elif ".dist-info/" not in name:
                assert archive.read(name) == (ROOT / "src" / name).read_bytes()
    assert metadata["Version"] == server_project["version"]
    required = {line.partition(";")[0] for line in metadata.get_all("Requires-Dist")}
    assert required <= set(server_project["dependencies"])

    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [*PIP, "--python", venv / "bin/python", "install"]
    subprocess.run([*install, wheel], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    installed = {path.name.partition("-")[0] for path in packages.glob("*.dist-info")}
    assert installed == {"duecall_client", "msgspec", "urllib3"}
    assert sum(path.stat().st_size for path in packages.rglob("*")) < 5_000_000

    with Server(sqlite_database, "--max-items", 500) as server:

        def run(program):
            command = [venv / "bin/python", "-I", "-c", program, target.url()]
            env = os.environ | {"DUECALL_URL": server.url, "DUECALL_API_KEY": server.api_key}
            return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

        assert "pip install 'duecall-client[async]'" in run(BLOCKING)
        assert target.first().json() == [1]
        subprocess.run([*install, "--no-compile", f"{wheel}[async]"], check=True)
        assert run(ASYNCHRONOUS) == "registered\n"

"""What can be checked of the image and the manual without a Docker engine."""

import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from duecall.settings import Settings
from tests.harness import Server

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
COMPOSE = (ROOT / "compose.yaml").read_text()


def written(setting):
    default = setting.default
    if setting.name == "workers":
        return "one less than the cores, from 1 to 4"
    if isinstance(default, bool):
        return "on" if default else "off"
    if default in (None, ()):
        return "none"
    return f"`{default:g}`" if isinstance(default, float) else f"`{default}`"


def test_the_manual_lists_every_setting_with_its_default_and_meaning():
    manual = (ROOT / "docs/deployment.md").read_text()
    assert re.findall(r"^\| `--.*", manual, re.MULTILINE) == [
        f"| `--{one.name.replace('_', '-')}` | {written(one)} | {one.metadata['help']} |"
        for one in dataclasses.fields(Settings)
    ]


def test_the_image_sets_only_settings_that_exist_and_compose_passes_each_on():
    known = {f"DUECALL_{setting.name.upper()}" for setting in dataclasses.fields(Settings)}
    known.add("DUECALL_FIRST_KEY")
    assert set() < set(re.findall(r"DUECALL_\w+", DOCKERFILE)) <= known
    # The published port depends on the image's address and port, so Compose leaves them alone.
    passed = yaml.safe_load(COMPOSE)["services"]["duecall"]["environment"].keys()
    assert passed - {"PGPASSWORD"} == known - {"DUECALL_HOST", "DUECALL_PORT"}


def test_compose_lets_a_shutdown_use_its_whole_grace_period():
    period = yaml.safe_load(COMPOSE)["services"]["duecall"]["stop_grace_period"]
    assert int(period.removesuffix("s")) > Settings().grace_seconds


def test_the_images_health_check_passes_only_while_the_server_runs(sqlite_database):
    _, *arguments = json.loads(re.search(r"HEALTHCHECK.*\n\s*CMD (.*)", DOCKERFILE)[1])
    with Server(sqlite_database) as server:

        def check():
            environment = os.environ | {"DUECALL_PORT": str(server.port)}
            return subprocess.run([sys.executable, *arguments], env=environment).returncode

        assert check() == 0
        server.stop()
        assert check() == 1

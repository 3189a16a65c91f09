import json

import pytest
from click.testing import CliRunner

from duecall.cli import main


class Command:
    """Runs `duecall ...` in this process, against a test's own server."""

    def __init__(self, env):
        self.env = env

    def __call__(self, *arguments, code=0, input=None, env=None, color=False):
        result = CliRunner().invoke(
            main,
            list(map(str, arguments)),
            input,
            self.env | (env or {}),
            catch_exceptions=False,
            color=color,
        )
        assert result.exit_code == code, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture
def cli(api, tmp_path):
    state = str(tmp_path / "state")
    return Command({"DUECALL_URL": api.url, "DUECALL_API_KEY": api.key, "XDG_STATE_HOME": state})

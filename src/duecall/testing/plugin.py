"""The pytest plugin. It is loaded in every run, so the kit is imported only by its fixture."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from duecall.testing.kit import Kit


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "duecall(**options): the options of the duecall_kit fixture")


@pytest.fixture
def duecall_kit(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator["Kit"]:
    """A duecall server whose clock the test moves. DUECALL_URL and DUECALL_API_KEY point to it."""
    from duecall.testing.kit import Kit

    outermost_first = reversed(list(request.node.iter_markers("duecall")))
    options = {name: value for mark in outermost_first for name, value in mark.kwargs.items()}
    with Kit(**options) as kit:
        monkeypatch.setenv("DUECALL_URL", kit.url)
        monkeypatch.setenv("DUECALL_API_KEY", kit.api_key)
        yield kit

"""The test kit: the real engine and API, on a clock that a test moves."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duecall.testing.kit import Kit
    from duecall.testing.script import Reply, Request

__all__ = ["Kit", "Reply", "Request"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports a name on first use, since pytest loads this package in every run."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'kit' if name == 'Kit' else 'script'}"), name)

"""Puts the client's part of the `duecall` package into a wheel or an sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PARTS = ("__init__.py", "py.typed", "errors.py", "client", "shapes")


class ClientFiles(BuildHookInterface):
    """Takes the files from the repository's `src`, or in an unpacked sdist from its own."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        root = here if (here / "PKG-INFO").exists() else here.parents[1]
        package = "src/duecall" if self.target_name == "sdist" else "duecall"
        for part in PARTS:
            build_data["force_include"][str(root / "src/duecall" / part)] = f"{package}/{part}"

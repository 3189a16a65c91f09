"""Reads `DUECALL_` variables as platforms and env files really set them."""

import os
import re

import click

# Kubernetes gives every pod DUECALL_PORT=tcp://10.0.0.1:80 if a Service is named duecall.
_SERVICE_LINK = re.compile(r"(tcp|udp|sctp)://\S+")
# `docker run --env-file` keeps the quotes that a shell, Compose and systemd would remove.
_QUOTED = re.compile(r"""(["'])(.*)\1""")


def variable(name: str) -> str | None:
    """Returns a variable without the space or quotes around it, or None if that leaves nothing."""
    value = os.environ.get(name, "").strip()
    if quoted := _QUOTED.fullmatch(value):
        value = quoted[2]
    if name.endswith("_PORT") and _SERVICE_LINK.fullmatch(value):
        return None
    return value or None


class EnvironmentOption(click.Option):
    """An option that falls back on its variable, as `variable` reads it."""

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        return variable(str(self.envvar))

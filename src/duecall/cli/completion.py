"""`duecall completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes duecall's commands and options.

    \b
    In ~/.bashrc:    eval "$(duecall completion bash)"
    In ~/.zshrc:     eval "$(duecall completion zsh)"
    In config.fish:  duecall completion fish | source
    """
    completer = _SHELLS[shell](ctx.find_root().command, {}, "duecall", "_DUECALL_COMPLETE")
    click.echo(completer.source())

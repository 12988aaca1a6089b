"""`hipsmith completion`: the script that teaches a shell to complete commands and recipes."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(SHELLS), case_sensitive=False))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script for completion in a shell.

    \b
    bash: eval "$(hipsmith completion bash)"
    zsh:  eval "$(hipsmith completion zsh)"
    fish: hipsmith completion fish | source
    """
    completer = SHELLS[shell](context.find_root().command, {}, "hipsmith", "_HIPSMITH_COMPLETE")
    click.echo(completer.source())

"""Shell completion."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that completes commands, flags and chat names.

    Load it with: eval "$(ctxchat completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    print(completer(context.find_root().command, {}, "ctxchat", "_CTXCHAT_COMPLETE").source())

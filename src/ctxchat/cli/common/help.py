"""A `--help` page that leads with the options that most people need."""

from collections.abc import Sequence
from typing import Any

import click


class CommonFirst(click.Command):
    """A command whose help lists the `common` flags, then any subcommands, then the rest."""

    def __init__(self, *args: Any, common: Sequence[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._common = common

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        by_flag = {flag: option for option in options for flag in option.opts}
        common = [by_flag[flag] for flag in self._common]

        def write(title: str, listed: Sequence[click.Option]) -> None:
            with formatter.section(title):
                formatter.write_dl([row for each in listed if (row := each.get_help_record(ctx))])

        write("Common options", common)
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)
        write("More options", [option for option in options if option not in common])

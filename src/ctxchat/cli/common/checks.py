"""The options `--fail-on` and `--expect`, and their verdict."""

from collections.abc import Sequence

import click

from ctxchat.cli.common.options import TEXT
from ctxchat.cli.common.output import say
from ctxchat.core.display import one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.words import searchable
from ctxchat.watch.checks import ANY, FAILED_STATUS, Checks

fail_on_option = click.option(
    "--fail-on",
    multiple=True,
    metavar="CODE[,CODE]|any",
    help=f"Exit with {FAILED_STATUS} if a call has one of these findings.",
)
expect_option = click.option(
    "--expect",
    multiple=True,
    type=TEXT,
    metavar="PHRASE",
    help=f"Exit with {FAILED_STATUS} unless the model reads this in its conversation's last call.",
)


def checks_from(fail_on: Sequence[str], expect: Sequence[str]) -> Checks:
    codes = [code.strip() for listed in fail_on for code in listed.split(",")]
    if codes:
        from ctxchat.ui.watch.findings import finding_codes

        known = [*finding_codes(), ANY]
        for code in codes:
            if code not in known:
                problem = f"--fail-on has no finding {one_line(code)!r}."
                raise UsageError(problem, f"Choose from: {', '.join(known)}.")
    if not all(map(searchable, expect)):
        raise UsageError("Name a phrase after --expect.")
    return Checks(codes, expect)


def verdict(failures: Sequence[str]) -> int:
    """Print the failures, and return the exit status."""
    for failure in failures:
        say(f"ctxchat: {failure}")
    return FAILED_STATUS if failures else 0

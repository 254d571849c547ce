"""What `why --cause` and `inspect --cause` share: the question, the progress and the result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from ctxchat.cause.search import Cause, Confirm
from ctxchat.cli.common.output import say
from ctxchat.cli.common.projects import ask_in_terminal
from ctxchat.core.display import duration
from ctxchat.core.progress import Progress

allow_cause_option = click.option(
    "--allow-remote", is_flag=True, help="Let --cause call a remote host or cloud model, this once."
)


def confirmation(*, allow_remote: bool) -> Confirm:
    async def confirm(question: str) -> bool:
        return allow_remote or ask_in_terminal(question, "Allow that?", "allow that")

    return confirm


def state_time(seconds: float | None) -> None:
    length = f"about {duration(seconds)}" if seconds else "a few times as long as the reply did"
    say(f"ctxchat: Finding the cause takes {length}. Ctrl+C stops it.")


@contextmanager
def cause_progress() -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share that is done."""
    from ctxchat.cli.common.progress import show_progress

    with show_progress() as report:
        yield lambda share: report(Progress("Finding the cause", round(100 * share), 100, unit="%"))


def cause_text(cause: Cause) -> str:
    parts = [cause.sentence]
    parts += (_headed(origin.source, origin.text) for origin in cause.origins)
    parts.append(_headed("The reply", cause.reply))
    if (other := cause.finding.other_answer) is not None:
        parts.append(_headed(cause.other_heading, other or "(no text)"))
    return "\n\n".join(parts)


def cause_json(cause: Cause) -> dict[str, Any]:
    return {
        "verdict": cause.finding.verdict,
        "blocks": [{"source": origin.source, "text": origin.text} for origin in cause.origins],
        "joint": cause.finding.are_joint,
        "explanation": cause.sentence,
        "words": cause.words.text.strip(),
        "reply": cause.reply,
        "other_answer": cause.finding.other_answer,
        "by_replay": cause.is_by_replay,
    }


def _headed(heading: str, text: str) -> str:
    return "\n".join([f"{heading}:", *(f"    {line}" for line in text.strip().split("\n"))])

"""One search for a cause, from the question that comes before it to its result in words."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from ctxchat.cause.experiment import GROUPS, READINGS, Experiment, Finding
from ctxchat.cause.pieces import Piece, Pieces
from ctxchat.cause.scoring import Words, words_in
from ctxchat.cause.subject import ModelSubject, needs_replay
from ctxchat.core.display import one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Usage
from ctxchat.core.words import searchable
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.model_call import ModelCall
from ctxchat.models.speeds import Speeds

TRIES = 2 * GROUPS
"""About how many parts of the request it tries."""
SPARE_TOKENS = 32
"""How far an answer may run beyond the place where the reply had the words."""

Confirm = Callable[[str], Awaitable[bool]]


class Origin(NamedTuple):
    """A piece that the experiment named, and where it comes from."""

    source: str
    """Such as "turn 3, you"."""
    text: str
    message_id: int | None = None
    """The message that holds it, or that a summary's line traces back to. For a watched call,
    the message's index in the client's list."""


@dataclass(frozen=True)
class Cause:
    """What made a model write some words of a reply."""

    finding: Finding
    words: Words
    reply: str
    origins: tuple[Origin, ...] = ()
    """One for each of `finding.causes`, in the same order."""
    is_by_replay: bool = False

    @property
    def sentence(self) -> str:
        """The verdict."""
        words, count = f"“{one_line(self.words.text)}”", len(self.origins)
        if self.finding.verdict == "model":
            text = f"The model says {words} from the question alone, without the other context."
        elif self.finding.verdict == "unclear":
            text = f"The cause of {words} is unclear: no part of the request was shown to be it."
        elif count == 1:
            text = f"{words} comes from {self.origins[0].source}. Without that, it goes away."
        else:
            how = "together" if self.finding.are_joint else "that are each enough alone"
            text = f"{words} comes from {count} places {how}. Without them, it goes away."
        if self.is_by_replay:
            text += " No log-probabilities were available, so replayed answers were compared."
        return text

    @property
    def other_heading(self) -> str:
        """What to call `finding.other_answer`."""
        if self.finding.verdict != "found":
            return "The answer to the question alone"
        return f"The answer without {'them' if self.origins[1:] else 'it'}"


async def search(
    call: ModelCall,
    pieces: Pieces,
    reply: str,
    phrase: str,
    origin_of: Callable[[Piece], Origin],
    progress: Callable[[float], None],
) -> Cause:
    """Run the experiment for a phrase of the reply, or without one for its opening."""
    words, request = words_in(reply, phrase), pieces.request_with(pieces.all)
    is_by_replay = needs_replay(await call.connection.server(), call.model.info, request)
    tokens = _answer_tokens(reply, words, call.model)
    subject = ModelSubject(call, tokens, is_by_replay=is_by_replay)
    progress(0)
    finding = await Experiment(pieces, words, subject, progress).run()
    origins = tuple(map(origin_of, finding.causes))
    return Cause(finding, words, reply, origins, subject.is_by_replay)


def seconds_for(usage: Usage, speeds: Speeds, *, is_by_replay: bool) -> float | None:
    """About how long a search takes, for a reply that cost `usage`."""
    speeds = speeds if speeds.read else speeds.after(usage, usage.prompt_tokens or 0)
    reading = speeds.reading_time(usage.prompt_tokens or usage.predicted or 0)
    if not reading:
        return usage.total_s and usage.total_s * (TRIES if is_by_replay else READINGS)
    answer = min(usage.reply_tokens or 0, 4 * SPARE_TOKENS) + SPARE_TOKENS
    written = answer + TRIES * (answer if is_by_replay else 4)
    return READINGS * reading + (speeds.writing_time(written) or 0)


async def ask_if_remote(
    connection: ServerConnection, model: Model, confirm: Confirm | None
) -> None:
    """Raises if the calls would leave this machine and the user does not agree."""
    if connection.leaves_machine(model):
        cloud = f"the cloud model {model.info.name}"
        await ask_to_send(cloud if model.info.remote else connection.host.url, confirm)


async def ask_to_send(place: str, confirm: Confirm | None) -> None:
    """Raises unless the user agrees."""
    question = f"Finding the cause sends parts of the request to {place}, {TRIES} times or more."
    if not (confirm and await confirm(question)):
        raise CtxchatError(f"Nothing was sent to {place}.", "Finding a cause there needs approval.")


def _answer_tokens(reply: str, words: Words, model: Model) -> int:
    """Enough for another answer to reach the words, if it has them at about the same place."""
    text, wanted = searchable(reply), searchable(words.text)
    return model.counter.text(text[: text.find(wanted) + len(wanted)]) * 3 // 2 + SPARE_TOKENS

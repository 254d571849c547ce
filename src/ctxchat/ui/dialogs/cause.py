"""The dialogs of the experiment that finds a cause: its words, its progress and its result."""

from collections.abc import Awaitable, Callable, Sequence

from rich.segment import Segment
from textual.app import ComposeResult

from ctxchat.cause.scoring import words_in
from ctxchat.cause.search import Cause
from ctxchat.core.display import duration, one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.words import searchable
from ctxchat.models.events import Activity
from ctxchat.ui.dialogs.dialog import Ask, Choose, T, Working
from ctxchat.ui.dialogs.why import FRAME_LINES
from ctxchat.ui.text.lines import Line, fit, paragraph, wrap
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import CAUSE_MARK
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.ui.widgets.options import Option
from ctxchat.ui.widgets.status import TICK_S, ActivityLine

MIN_SIDE_BY_SIDE = 90
MAX_ANSWER_LINES = 12
MAX_CAUSES = 4


class AskWords(Ask):
    def __init__(self, reply: str, phrase: str, seconds: float | None) -> None:
        time = f"about {duration(seconds)}" if seconds else "several times as long as the reply did"
        text = (
            f"This takes {time}. The model is asked again with parts of the request left out. "
            f"Nothing is changed, and no tool runs.\n\nThe reply: {one_line(reply, 240)}\n\n"
            "Which of its words? Leave this empty for its opening."
        )
        value = phrase if searchable(phrase) in searchable(reply) else ""
        super().__init__("Find the cause", text, value, may_be_blank=True)
        self.box.border_subtitle = "Enter starts · Esc closes"
        self._reply = reply

    def close(self, result: str | None = None) -> None:
        try:
            words_in(self._reply, result or "")
        except UsageError as error:
            self.show_error(str(error))
        else:
            super().close(result)


class Running(Working[Cause]):
    """The progress of the experiment."""

    def __init__(
        self,
        words: str,
        search: Callable[[], Awaitable[Cause]],
        activity: Callable[[], Activity | None],
    ) -> None:
        super().__init__("Find the cause", "Esc stops", f"What made it say “{one_line(words)}”?")
        self._search, self._activity, self._status = search, activity, ActivityLine()

    def body(self) -> ComposeResult:
        yield self._status

    def on_mount(self) -> None:
        self.set_interval(TICK_S, lambda: self._status.set(self._activity(), urgent=True))

    async def work(self) -> Cause:
        return await self._search()


class CauseDialog(Choose[T]):
    """The verdict, the causes from the strongest down, and the two answers."""

    def __init__(self, cause: Cause, options: Sequence[Option[T]]) -> None:
        titles = {"found": "The cause", "model": "The model itself", "unclear": "No clear cause"}
        super().__init__(titles[cause.finding.verdict], cause.sentence, options)
        self._cause = cause

    def body(self) -> ComposeResult:
        yield LineView(self._evidence, classes="about")
        yield from super().body()

    def _evidence(self, palette: Palette, width: int) -> list[Line]:
        cause, lines = self._cause, self._causes(palette, width)
        taken = FRAME_LINES + len(paragraph(self.about, None, width)) + len(self.options)
        room = self.app.size.height - taken - len(lines)
        headings = {
            "found": "Without them" if cause.origins[1:] else "Without it",
            "model": "From the question alone",
            "unclear": "With parts left out",
        }
        other = f"{headings[cause.finding.verdict]}, it begins", cause.finding.other_answer or ""
        answers = ("The reply", cause.reply), other
        if width < MIN_SIDE_BY_SIDE:
            first, second = (
                self._answer(*each, (room - 1) // 2, palette, width) for each in answers
            )
            return [*lines, *first, [], *second]
        half = (width - 3) // 2
        left, right = (self._answer(*each, room, palette, half) for each in answers)
        for row in range(max(len(left), len(right))):
            one, two = (fit(side[row] if row < len(side) else [], half) for side in (left, right))
            lines.append([*one, Segment(" │ ", palette.faint), *two])
        return lines

    def _causes(self, palette: Palette, width: int) -> list[Line]:
        origins, lines = self._cause.origins, []
        for rank, origin in enumerate(origins[:MAX_CAUSES], 1):
            mark = Segment(
                f"{CAUSE_MARK} {f'{rank}. ' if origins[1:] else ''}", palette.error + BOLD
            )
            source = Segment(f"{origin.source}  ", palette.primary)
            text = wrap([mark, source, Segment(one_line(origin.text, 2 * width))], width)
            lines += text[: 1 if origins[2:] else 2]
        if more := len(origins[MAX_CAUSES:]):
            lines.append([Segment(f"and {more:,} more, marked in the panel", palette.muted)])
        return [*lines, []] if lines else []

    def _answer(
        self, heading: str, text: str, room: int, palette: Palette, width: int
    ) -> list[Line]:
        """A heading, and as much as fits of the text around the words."""
        count = min(max(room - 1, 1), MAX_ANSWER_LINES)
        words = " ".join(self._cause.words.text.split())
        before, found, after = " ".join(text.split()).partition(words)
        lead = count * width // 2
        if found and len(before) > lead:
            before = f"…{before[-lead:]}"
        parts = [
            Segment(before),
            Segment(found, palette.error + BOLD),
            Segment(after[: count * width]),
        ]
        lines = wrap(parts if text else [Segment("nothing", palette.muted)], width)
        if lines[count:]:
            lines[count - 1 :] = [fit([*lines[count - 1], *lines[count]], width)]
        return [[Segment(heading, palette.secondary + BOLD)], *lines]

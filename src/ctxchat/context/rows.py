"""A plan as rows whose tokens add up to its total."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Literal

from ctxchat.context.history import History
from ctxchat.context.plan import IN_REQUEST, Plan, Status
from ctxchat.context.summary.text import editable
from ctxchat.context.wording import file_block, files_line
from ctxchat.core.display import turn_span
from ctxchat.core.tools import text_with_calls, tools_in

Kind = Literal[
    "model",
    "system",
    "tool",
    "note",
    "summary",
    "message",
    "passage",
    "excerpt",
    "file",
    "draft",
    "template",
]
Change = Literal["kept", "entered", "left"]
_SHARES = {"model": "fixed", "system": "fixed", "note": "fixed", "summary": "summary"}
_SHARES |= {
    "tool": "fixed",
    "message": "draft",
    "passage": "history",
    "excerpt": "draft",
    "file": "draft",
    "draft": "draft",
}


@dataclass(frozen=True)
class Row:
    kind: Kind
    label: str
    text: str
    tokens: int
    status: Status = "sent"
    turn: int | None = None
    id: int | None = None
    """The message's or the note's."""
    why: str = ""
    """Why a passage was recalled."""
    words: tuple[str, ...] = ()
    """The draft's words that it has."""
    change: Change | None = None
    """How it compares with the request before."""

    @property
    def counts(self) -> bool:
        """Whether these tokens are part of the total. A recalled message's passages are instead."""
        return self.status in IN_REQUEST and (self.kind, self.status) != ("message", "recalled")


@dataclass(frozen=True)
class Run:
    """Neighbouring rows of one status, from `start` up to `stop`."""

    start: int
    stop: int
    status: Status
    tokens: int
    first_turn: int
    last_turn: int
    only_calls: bool = False
    """They are old calls and results, of a turn that is sent."""

    @property
    def label(self) -> str:
        return "calls of " * self.only_calls + turn_span(self.first_turn, self.last_turn)


class Rows:
    """Message rows are made when asked for, since a chat may have many thousands."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.head = _head(plan)
        tail = _tail(plan)
        counted = sum(row.tokens for row in (*self.head, *tail) if row.counts) + _history(plan)
        self.tail = [*tail, Row("template", "template", "", plan.tokens - counted)]

    def __len__(self) -> int:
        return len(self.head) + len(self._plan.history.messages) + len(self.tail)

    def __getitem__(self, position: int) -> Row:
        history = self._plan.history
        index = position - len(self.head)
        if index < 0:
            return self.head[position]
        if index >= len(history.messages):
            return self.tail[index - len(history.messages)]
        turn = history.turn_at(index).number
        return _message_row(self._plan, history, index, self._plan.status(index), turn)

    def shares(self) -> Counter[str]:
        """The tokens of the fixed parts, the summary, the history and the draft."""
        shares: Counter[str] = Counter()
        for row in (*self.head, *self.tail[:-1]):
            shares[_SHARES[row.kind]] += row.tokens * row.counts
        # The template's tokens go with the history, or with the draft if no history is sent.
        rest = "history" if shares["history"] or _history(self._plan) else "draft"
        shares[rest] += self._plan.tokens - shares.total()
        return shares

    def unsent(self) -> list[Run]:
        """Found from the few places where a status can change, so a long chat costs no more."""
        plan, history, offset = self._plan, self._plan.history, len(self.head)
        count, covered = len(history.messages), plan.selection.covered
        sums = history.memo("sums", lambda: [0, *accumulate(map(history.own_tokens, range(count)))])
        edges = {0, count, plan.cut, history.live[covered - 1].stop if covered else 0}
        for index in (*history.pins, *(history.position[id_] for id_ in plan.recalled)):
            edges |= {index, index + 1}
        for id_, form in plan.short_forms.items():
            if form.message is None and id_ in history.position:
                edges |= {history.position[id_], history.position[id_] + 1}
        for number in history.excluded:
            edges |= {history.turns[number - 1].start, history.turns[number - 1].stop}
        runs: list[Run] = []
        for start, stop in pairwise(sorted(edges)):
            if (status := plan.status(start)) not in IN_REQUEST:
                turns = history.turn_at(start).number, history.turn_at(stop - 1).number
                tokens = sums[stop] - sums[start]
                run = Run(offset + start, offset + stop, status, tokens, *turns)
                if (
                    start > plan.cut
                    and runs
                    and (runs[-1].stop, runs[-1].status) == (run.start, status)
                    and status == "dropped"
                    and runs[-1].first_turn == run.first_turn
                ):
                    before = runs.pop()
                    run = replace(run, start=before.start, tokens=before.tokens + tokens)
                runs.append(replace(run, only_calls=status == "dropped" and start >= plan.cut))
        return runs


def _message_row(plan: Plan, history: History, index: int, status: Status, turn: int) -> Row:
    message, tokens = history.messages[index], history.own_tokens(index)
    text = text_with_calls(message) or ", ".join(file.name for file in message.attachments)
    if status == "shortened":
        tokens = history.sent_tokens(index, plan.selection.restored)
    elif status == "pinned" and index < plan.cut:
        tokens = history.quoted_own_tokens(index)
    if message.tool_name:
        text = f"{message.tool_name} → {text}"
    return Row("message", message.role, text, tokens, status, turn, message.id)


def _head(plan: Plan) -> list[Row]:
    context, selection, counter = plan.context, plan.selection, plan.history.counter
    rows = [
        Row("model", f"model's {own.role}", own.content, counter.text(own.content))
        for own in context.model.messages
    ]
    if context.system:
        label = "model's system" if context.settings.system is None else "system"
        rows.append(Row("system", label, context.system, counter.text(context.system)))
    status: Status = "sent" if context.tools else "dropped"
    for tool in context.tools or tools_in(context.settings.tools):
        rows.append(Row("tool", "tool", tool.name, counter.tool(tool), status))
    for note in plan.history.notes:
        status = "pinned" if selection.pins else "dropped"
        tokens = counter.text(counter.defuse(note.text))
        rows.append(Row("note", "note", note.text, tokens, status, id=note.id))
    if selection.summary:
        label = f"summary of {context.span(0, selection.covered)}"
        rows.append(
            Row("summary", label, editable(selection.summary), counter.text(selection.summary))
        )
    return rows


def _tail(plan: Plan) -> list[Row]:
    counter, draft = plan.history.counter, plan.context.draft
    rows = [
        Row(
            "passage",
            each.source,
            each.text,
            each.tokens,
            "recalled",
            id=each.message_id,
            why=each.why,
            words=each.words,
        )
        for each in plan.selection.recalled
    ]
    rows += [
        Row("excerpt", each.source, each.text, each.tokens, why=each.why, words=each.words)
        for each in plan.selection.excerpts
    ]
    if line := counter.defuse(files_line(draft.attachments)):
        rows.append(Row("file", "file", line, counter.text(line)))
    for file in draft.attachments:
        if file.as_passages:
            continue
        if file.kind == "text":
            tokens = counter.text(counter.defuse(file_block(file)))
        else:
            tokens = counter.picture() if plan.history.vision else 0
        rows.append(Row("file", "file", file.name, tokens))
    text = counter.defuse(draft.text)
    rows.append(Row("draft", "draft", text, counter.text(text)))
    if steps := plan.context.steps:
        turn = len(plan.history.turns) + 1
        rows += [
            _message_row(plan, steps, index, plan.status_of(steps.ids[index]) or "sent", turn)
            for index in range(1, len(steps.messages))
        ]
    return rows


def _history(plan: Plan) -> int:
    history, selection = plan.history, plan.selection

    def verbatim() -> int:
        turns = history.live[selection.start :]
        return sum(history.own_tokens(i) for turn in turns for i in range(turn.start, turn.stop))

    quoted = history.pins_before(selection.start) if selection.pins else []
    tokens = history.memo(("verbatim", selection.start), verbatim)
    for message_id, form in plan.short_forms.items():
        if (index := history.position.get(message_id)) is not None:
            sent = history.sent_tokens(index, selection.restored) if form.message else 0
            tokens -= history.own_tokens(index) - sent
    return tokens + sum(map(history.quoted_own_tokens, quoted))

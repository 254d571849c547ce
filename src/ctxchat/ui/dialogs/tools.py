"""`/tools`: each server and its tools, what they cost, and which of them this chat uses."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ctxchat.chat.session import Session
from ctxchat.context.input import ContextInput
from ctxchat.core.display import counted, one_line
from ctxchat.core.records import Tool
from ctxchat.core.tools import tools_in
from ctxchat.store.tool_marks import Mark
from ctxchat.tools.toolbox import ServerTool
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.text.lines import Line, joined, paragraph, spread
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.widgets.debouncer import reported, start
from ctxchat.ui.widgets.line_view import LineView, prose
from ctxchat.ui.widgets.row_list import RowList

ABOUT_LINES = 3
OTHER_LINES = ABOUT_LINES + 5
"""The box's height, apart from the total and the list."""
_TYPED = "No server runs these: /result types a result in. /tools none removes them."


@dataclass(frozen=True)
class _Row:
    """A server or a tool."""

    name: str
    about: str
    tools: tuple[ServerTool, ...] = ()
    """What its keys act on."""
    tokens: int | None = None
    """`None` for a server that did not start."""
    on: bool = True
    notes: tuple[str, ...] = ()
    is_server: bool = False


class ToolsDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_mark('off')"),
        Binding("p", "toggle_mark('pinned')"),
        Binding("a", "toggle_mark('allowed')"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(
            "Tools", "Space turns on or off · p pins · a takes back always · Esc closes"
        )
        self._session = session
        self._rows: list[_Row] = []
        self._total = LineView(prose("Starting the servers…"), classes="about")
        self._list, self._about = RowList(), LineView(id="about-row")

    def body(self) -> ComposeResult:
        yield from (self._total, self._list, self._about)

    def on_mount(self) -> None:
        start(self, self._load, "/tools")

    def on_row_list_moved(self) -> None:
        text = self._rows[self._list.cursor].about if self._rows else ""
        self._about.show(lambda palette, width: paragraph(text, palette.muted, width)[:ABOUT_LINES])

    async def on_row_list_chosen(self) -> None:
        await self.action_toggle_mark("off")

    async def action_toggle_mark(self, mark: Mark) -> None:
        """For the row's tools. "allowed" is only ever taken back here."""
        chat = self._session.tools
        if tools := self._rows[self._list.cursor].tools if self._rows else ():
            on = mark != "allowed" and not all(chat.has(tool, mark) for tool in tools)
            with reported(self, "/tools"):
                await chat.mark(tools, mark, on)
                await self._load()

    async def _load(self) -> None:
        session = self._session
        await session.tools.start()
        context = (await session.plan(session.draft, wait=False)).context
        self._rows = await asyncio.to_thread(lambda: list(_rows(session, context)))
        total = _total(context)
        self._total.show(prose(total))
        self.box.styles.height = len(self._rows) + len(total.splitlines()) + OTHER_LINES
        self._list.show(len(self._rows), self._line)
        self.on_row_list_moved()

    def _line(self, index: int, palette: Palette, width: int) -> Line:
        row = self._rows[index]
        if row.tokens is None:
            left = [Segment("× ", palette.error), Segment(row.name, palette.strong)]
            return spread(left, [Segment("did not start", palette.error)], width)
        style = palette.text if row.on else palette.muted
        mark = Segment("● ", palette.primary) if row.on else Segment("○ ", palette.muted)
        name = Segment(f"{row.name}  ", style + BOLD if row.is_server else style)
        notes = joined((Segment(note, palette.accent) for note in row.notes), palette.muted)
        tokens = Segment(f"{row.tokens:,} " if row.on else f"({row.tokens:,})", name.style)
        return spread([Segment("" if row.is_server else "  "), mark, name, *notes], [tokens], width)


def _total(context: ContextInput) -> str:
    def cost(tools: tuple[Tool, ...]) -> str:
        return counted(sum(map(context.history.counter.tool, tools)), "token")

    on, offered = context.available_tools, context.tools
    text = f"On in this chat: {counted(len(on), 'tool')}, {cost(on)}."
    if not context.model.takes_tools:
        return f"{text}\n{context.model.name} cannot call tools, so none is offered."
    if len(offered) < len(on):
        return f"{text}\nThe next request offers {len(offered):,}, for {cost(offered)}."
    return text


def _rows(session: Session, context: ContextInput) -> Iterator[_Row]:
    chat, cost = session.tools, context.history.counter.tool
    offered = {tool.name for tool in context.tools}

    def tool_row(tool: ServerTool) -> _Row:
        on = not chat.has(tool, "off")
        notes = {
            "off": not on,
            "pinned": chat.has(tool, "pinned"),
            "always allowed": chat.has(tool, "allowed"),
            "left out": on and tool.schema.name not in offered,
        }
        shown = tuple(note for note, applies in notes.items() if applies)
        return _Row(tool.own_name, _description(tool.schema), (tool,), cost(tool.schema), on, shown)

    problems = chat.toolbox.problems
    yield from (_Row(name, problem, is_server=True) for name, problem in problems.items())
    for name in (name for name in chat.toolbox.servers if name not in problems):
        tools = tuple(tool for tool in chat.toolbox.tools if tool.server == name)
        rows = list(map(tool_row, tools))
        on = [row for row in rows if row.on]
        about = f"A server with {counted(len(rows), 'tool')}, {len(on):,} on. The keys act on all."
        tokens = sum(row.tokens or 0 for row in on or rows)
        yield _Row(name, about, tools, tokens, bool(on), is_server=True)
        yield from rows
    if typed := tools_in(session.settings.tools):
        yield _Row("from a file", _TYPED, tokens=sum(map(cost, typed)), is_server=True)
        yield from (_Row(tool.name, _description(tool), tokens=cost(tool)) for tool in typed)


def _description(tool: Tool) -> str:
    return one_line(str(json.loads(tool.definition)["function"].get("description") or ""), 400)

"""One line for each thing that the panel lists."""

from collections.abc import Set
from dataclasses import replace

from rich.segment import Segment

from ctxchat.context.blocks import Blocks
from ctxchat.context.view import RequestView
from ctxchat.core.blocks import QUOTED, Block, caption
from ctxchat.core.display import counted, one_line, without_direction_marks
from ctxchat.core.records import Source
from ctxchat.ui.text.lines import Line, fit, spread
from ctxchat.ui.text.palette import ITALIC, Palette
from ctxchat.ui.text.words import MARKS, quoted, status_style

COLLAPSE_PAST = 6
_TOOLS_RUN = -1
"""Stands for the tools that are left out, among the starts of the runs that are opened."""
_ROLES = {"user": "you", "assistant": "model"}


class Listing:
    """The Messages tab: a request's blocks, with each long run of unsent ones on one line."""

    def __init__(self, view: RequestView, expanded: Set[int]) -> None:
        self._view = view
        self._entries: list[int | Block] = []
        self._texts: set[int] = set()
        """A passage has two entries. These are the second ones, with its text and no tokens."""
        blocks, tail = view.blocks, 0
        head = blocks.head if isinstance(blocks, Blocks) else blocks
        left_out = [n for n, b in enumerate(head) if (b.kind, b.status) == ("tool", "dropped")]
        listed = 0
        if len(left_out) > COLLAPSE_PAST and _TOOLS_RUN not in expanded:
            listed = tail = max(n for n, block in enumerate(head) if block.kind == "tool") + 1
            self._entries += sorted(set(range(listed)).difference(left_out))
            self._entries.append(_tools_run([head[n] for n in left_out]))
        if isinstance(blocks, Blocks):
            offset, tail = len(blocks.head), len(blocks) - len(blocks.tail)
            for run in blocks.runs():
                start, stop = run.source.span or (0, 0)
                if stop - start > COLLAPSE_PAST and start not in expanded:
                    self._entries += [*range(listed, offset + start), run]
                    listed = offset + stop
        self._entries += range(listed, tail)
        for position in range(tail, len(blocks)):
            self._entries.append(position)
            if _is_sent_passage(blocks[position]):
                self._texts.add(len(self._entries))
                self._entries.append(position)

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Block:
        entry = self._entries[index]
        block = entry if isinstance(entry, Block) else self._view.blocks[entry]
        return replace(block, tokens=0) if index in self._texts else block

    def draw(self, index: int, palette: Palette, width: int) -> Line:
        row = self[index]
        if _is_sent_passage(row):
            return (_passage_text if index in self._texts else _passage_head)(row, palette, width)
        return _row_line(row, len(str(self._view.turns)), palette, width)


def _tools_run(tools: list[Block]) -> Block:
    """One row that stands for these tools, and opens as a run of messages does."""
    return Block(
        kind="turns",
        label=counted(len(tools), "tool"),
        tokens=sum(tool.tokens for tool in tools),
        status="dropped",
        reason="left out",
        source=Source(span=(_TOOLS_RUN, 0)),
    )


def _is_sent_passage(block: Block) -> bool:
    """A passage that only the request before had is listed like anything else that left."""
    return block.kind in QUOTED and block.change != "left"


def _passage_head(row: Block, palette: Palette, width: int) -> Line:
    """Where a passage is from, why it was chosen, and its tokens."""
    style = status_style("recalled", palette)
    source = Segment(f"{MARKS['recalled']} {one_line(_label(row), width // 2)} ", style)
    reason = f"matches {quoted(row.words[:4])}" if row.words else row.reason
    why = Segment(one_line(reason, width), palette.muted + ITALIC)
    return spread([source, why], [Segment(f"{row.tokens:,} ")], width)


def _passage_text(row: Block, palette: Palette, width: int) -> Line:
    return fit([Segment("  ┆ ", palette.muted), Segment(_start_of(row.text, width))], width - 1)


def _row_line(row: Block, digits: int, palette: Palette, width: int) -> Line:
    """Tokens in brackets are not sent. The others add up to the total."""
    status = "dropped" if row.change == "left" else row.status
    mark = Segment(f"{MARKS[status]} ", status_style(status, palette))
    if row.kind == "turns":
        label = Segment(f"{row.label} {row.reason or row.status} ▸", palette.muted)
        return spread([mark, label], [Segment(f"({row.tokens:,})", palette.muted)], width)
    style, role = None if row.counts else palette.muted, _label(row)
    text = Segment(_start_of(caption(row)[1], width), style)
    tokens = f"{row.tokens:,} " if row.counts else f"({row.tokens:,})"
    if row.change:
        signs = {"entered": ("+", palette.success), "left": ("−", palette.error)}
        sign, colour = signs.get(row.change, (" ", palette.muted))
        role = _ROLES["user"] if row.kind == "draft" else role
        left, tokens = [Segment(f"{sign} {role:<6} ", colour), text], tokens if row.tokens else ""
    elif row.kind == "message":
        who = f"{row.source.turn or '':>{digits}} {role:<5} "
        left = [mark, Segment(who, palette.muted), text]
        if row.status != "sent":
            why = "quoted below" if row.status == "recalled" else row.status
            left.insert(2, Segment(f"{why}: ", status_style(row.status, palette) + ITALIC))
    elif row.kind == "tool":
        does = f"{'offers':<{digits + 6}} " if row.counts else f"{'tool':<{digits + 6}} left out: "
        left = [mark, Segment(does, mark.style), text]
    elif row.kind == "template":
        left = [Segment("  the model's message format", palette.muted)]
    else:
        own = {"summary": Segment("◆ ", palette.accent), "draft": Segment("▶ ", palette.secondary)}
        mark = own.get({"file": "draft", "ledger": "summary"}.get(row.kind, row.kind), mark)
        left = [mark, Segment(f"{row.label:<{digits + 6}} ", mark.style), text]
    return spread(left, [Segment(tokens, style)], width)


def _label(row: Block) -> str:
    """A row's label with the screen's name for its speaker: "[2] user" becomes "[2] you"."""
    turn, space, role = row.label.rpartition(" ")
    return turn + space + _ROLES.get(role, role)


def _start_of(text: str, width: int) -> str:
    return one_line(without_direction_marks(text.lstrip()[: width * 4]), width)

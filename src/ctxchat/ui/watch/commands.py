"""What the keys and commands of `watch` do."""

import asyncio
import time
from datetime import datetime
from functools import partial

from rich.segment import Segment

from ctxchat.backends.replay import replay_text
from ctxchat.cause.search import Cause, Confirm, seconds_for
from ctxchat.core.blocks import Block
from ctxchat.core.display import counted, one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Usage
from ctxchat.models.events import Activity
from ctxchat.models.speeds import Speeds
from ctxchat.ui import clipboard
from ctxchat.ui.commands.cause import experiment
from ctxchat.ui.commands.requests import ask_form
from ctxchat.ui.dialogs.cause import CauseDialog
from ctxchat.ui.dialogs.dialog import Ask, Choose
from ctxchat.ui.dialogs.help import Reference
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.dialogs.reading import Page
from ctxchat.ui.dialogs.why import place_lines
from ctxchat.ui.text.lines import Line, paragraph
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.watch import findings, listing
from ctxchat.ui.watch.call import ShownCall
from ctxchat.ui.watch.index import IN_FLIGHT, Slot
from ctxchat.ui.watch.watch_ui import WatchUI
from ctxchat.ui.widgets.options import Option
from ctxchat.watch.analysis.why import CallWhy, why_in_call
from ctxchat.watch.captures.store import Capture, list_captures
from ctxchat.watch.cause import replay_of
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report
from ctxchat.watch.watcher import Watcher

MOST_PLACES = 200
MOST_EARLIER_CALLS = 200
MOST_EARLIER_BYTES = 20_000_000
"""How far back `/why` looks in a conversation."""

_ABOUT = (
    "A model answers from the one request that it is sent, and the server drops what does not "
    "fit without a word. Each call here shows what a program sent and what the model read."
)


async def help_(ui: WatchUI, argument: str) -> None:
    await ui.ask(Reference(ui.keymap, _ABOUT, _glossary))


def command(ui: WatchUI, argument: str) -> None:
    field = ui.command_line
    field.display, field.value = True, f"/{argument}"
    ui.screen.set_focus(field)
    field.cursor_position = len(field.value)


def inspect(ui: WatchUI, argument: str) -> None:
    if ui.shown:
        ui.layout.show_panel(True)
        if not ui.panel.page.can_focus:
            ui.panel.switch("messages")
        ui.screen.set_focus(ui.panel.page)


def back(ui: WatchUI, argument: str) -> None:
    ui.focus_main()


def next_finding(by: int, ui: WatchUI, argument: str) -> None:
    selected = ui.calls.selected
    if slot := selected and ui.calls.index.next_flagged(selected, by):
        ui.calls.select(slot)
    else:
        ui.say("No call has a finding.")


def form(ui: WatchUI, argument: str) -> None:
    if ui.call.forwarded_view is None:
        ui.say("This request went to the server unchanged, so it has one form.")
        return
    ui.shows_forwarded = not (ui.shows_forwarded and ui.panel.display)
    ui.panel.expanded.clear()
    ui.layout.show_panel(True)


async def why(ui: WatchUI, argument: str) -> None:
    call, watcher = ui.call, ui.watcher
    if call.in_flight:
        raise CtxchatError("That call is still in flight. Ask again once it is answered.")
    text = "A phrase that it missed or said. Leave this empty to find the cause of the reply."
    phrase = argument or await ui.ask(
        Ask(f"Why, in call {call.report.id}", text, may_be_blank=True)
    )
    if phrase:
        earlier = await _earlier_calls(watcher, call.report)
        answer = await asyncio.to_thread(why_in_call, phrase, call.exchange, call.report, earlier)
        title = f"Why, in call {call.report.id}: {phrase}"
        if not await ui.ask(
            Page(title, partial(_why_lines, answer), "c", "finds the reply's cause")
        ):
            return
    if phrase is not None:
        await _find_cause(ui, call, phrase)


async def _find_cause(ui: WatchUI, call: ShownCall, phrase: str) -> None:
    watcher, report = ui.watcher, call.report
    activity: Activity | None = None
    usage = report.usage or Usage(predicted=report.read)
    seconds = seconds_for(usage, Speeds(), is_by_replay=not watcher.server.can_score)

    def progress(share: float) -> None:
        nonlocal activity
        started = activity.started if activity else time.monotonic()
        activity = Activity("experimenting", round(100 * share), seconds, started)

    async def search(words: str, confirm: Confirm) -> Cause:
        async with replay_of(
            ui.launch.paths, watcher.config, watcher.server, call.exchange, report, confirm
        ) as replay:
            return await replay.find_cause(report.reply, words, progress)

    if not (cause := await experiment(ui, report.reply, phrase, seconds, search, lambda: activity)):
        return
    indexes = {origin.message_id for origin in cause.origins} - {None}

    def is_cause(block: Block) -> bool:
        is_shown = ui.watcher is watcher and ui.shown and ui.shown.report.id == report.id
        is_own = is_shown and not ui.shows_forwarded and block.change != "left"
        return bool(is_own) and block.source.message in indexes

    ui.panel.mark_causes(is_cause)
    options = [Option(False, "Close", key="q")]
    if indexes:
        options.append(Option(True, "Show it among the messages", key="s"))
    if await ui.ask(CauseDialog(cause, options)):
        ui.layout.show_panel(True)


async def chat(ui: WatchUI, argument: str) -> None:
    await ui.open_as_chat(ui.call)


async def request(ui: WatchUI, argument: str) -> None:
    view, host = ui.view, ui.watcher.server.host
    if form := argument.lower() or await ask_form(ui):
        try:
            text = await asyncio.to_thread(replay_text, form, host, view.path, view.body())
        except (ValueError, AttributeError, RecursionError):
            raise CtxchatError("That request is not a JSON object, so it has no copy.") from None
        await clipboard.copy(ui, text, f"the request as {form}")


async def captures(ui: WatchUI, argument: str) -> None:
    own, launch = ui.own_watcher, ui.launch
    stored = [each for each in await list_captures(launch.paths) if each.id != own.capture.id]
    now = "This run" if own.url else _label(own.capture)
    options = [Option(0, now, one_line(own.capture.server), aside="listening" if own.url else "")]
    for each in reversed(stored):
        size = f"{counted(each.calls, 'call')}, {counted(each.findings, 'finding')}"
        about = one_line(f"{each.program} {each.server}")
        options.append(Option(each.id, _label(each), about, aside=size, warns=each.findings > 0))
    if (chosen := await ui.ask(Picker("Captures", among(options)))) is not None:
        await ui.open(await Watcher.reopen(launch.paths, launch.config, chosen) if chosen else own)


async def delete(ui: WatchUI, argument: str) -> None:
    index, selected, watcher = ui.calls.index, ui.calls.selected, ui.watcher
    if selected is None or selected.conversation == IN_FLIGHT:
        raise CtxchatError("Select a call that has been answered.")
    every = [slot for row in range(len(index)) if (slot := index[row]).call]
    every = [slot for slot in every if slot.conversation != IN_FLIGHT]
    conversation = [slot for slot in every if slot.conversation == selected.conversation]
    options: list[Option[list[Slot]]] = [
        Option([], "Nothing", key="n"),
        Option([selected], f"Call {selected.call}"),
        Option(conversation, "Its conversation", counted(len(conversation), "call")),
        Option(every, "The whole capture", counted(len(every), "call")),
    ]
    if slots := await ui.ask(Choose("Delete for good", "This cannot be undone.", options)):
        await watcher.delete({slot.call for slot in slots})
        ui.calls.remove_calls(slots)
        ui.say(f"Deleted {counted(len(slots), 'call')}.")


def _why_lines(answer: CallWhy, palette: Palette, width: int) -> list[Line]:
    """The verdict on a watched call, and the places that hold the phrase."""
    lines = paragraph(answer.text, None, width)
    if answer.mentions:
        lines.append([])
    for mention in answer.mentions[:MOST_PLACES]:
        fate = Segment(mention.fate, palette.success if mention.read else palette.error)
        lines += place_lines(mention.where, fate, one_line(mention.text, width), palette, width)
    if more := len(answer.mentions[MOST_PLACES:]):
        lines.append([Segment(f"and {more:,} more", palette.muted)])
    return lines


def _glossary(palette: Palette, width: int) -> list[Line]:
    return [*findings.glossary(palette, width), [], *listing.glossary(palette, width)]


def _label(capture: Capture) -> str:
    return f"{capture.id}  {datetime.fromtimestamp(capture.started):%Y-%m-%d %H:%M}"


async def _earlier_calls(watcher: Watcher, report: Report) -> list[tuple[Exchange, Report]]:
    """The earlier calls of a report's conversation, newest first."""
    found: list[tuple[Exchange, Report]] = []
    call, size = report.previous, 0
    while call is not None and len(found) < MOST_EARLIER_CALLS and size < MOST_EARLIER_BYTES:
        exchange, earlier = await watcher.exchange(call), await watcher.report(call)
        if not (exchange and earlier):
            break
        found.append((exchange, earlier))
        call, size = earlier.previous, size + len(exchange.body)
    return found

"""The title bar of `watch`, and what the screen says until the first call."""

from urllib.parse import urlsplit

from rich.segment import Segment

from ctxchat.core.display import counted, one_line
from ctxchat.ui.text.lines import Line, cells, clickable, hang, joined, paragraph, spread, wrap
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.watch.index import CallIndex
from ctxchat.watch.watcher import Watcher


def title_bar(watcher: Watcher, index: CallIndex, palette: Palette, width: int) -> list[Line]:
    name, server = Segment("ctxchat watch  ", palette.primary + BOLD), watcher.capture.server
    flagged = f"{index.flagged:,} with findings" if index.flagged else ""
    counts = [
        Segment(_changes(watcher), palette.accent),
        Segment(counted(index.calls, "call"), clickable(palette.text, "captures")),
        Segment(flagged, clickable(palette.error, "next")),
    ]
    right = joined(counts, palette.muted)
    stored = f"capture {watcher.capture.id}" if watcher.capture.id else "exported capture"
    left = [name, Segment(_address(watcher.url) if watcher.url else stored)]
    onward = Segment(f" {'→' if watcher.url else 'of'} {_address(server)}", palette.muted)
    return [
        spread([*left, onward] if cells([*left, onward, *right]) < width else left, right, width)
    ]


def first_steps(watcher: Watcher, captures_key: str, palette: Palette, width: int) -> list[Line]:
    if not (url := watcher.url):
        text = f"This capture has no calls left. {captures_key} lists the others."
        return [[], *paragraph(text, palette.muted, width)]
    changes = _changes(watcher)
    lead = f"Its calls go on to {watcher.capture.server}"
    lead += f" ({changes})" if changes else " unchanged"
    lines = [[], *paragraph("No call yet. Point a program at ctxchat.", palette.strong, width)]
    lines += paragraph(f"{lead}, and you see what the model was left with.", palette.muted, width)
    ways = {
        "A program that uses Ollama's API, in another terminal": f"OLLAMA_HOST={url} python app.py",
        "One that uses OpenAI's API": f"OPENAI_BASE_URL={url}/v1 python app.py",
        "One that uses Anthropic's API": f"ANTHROPIC_BASE_URL={url} python app.py",
        "Or quit, and have ctxchat run it and print the findings": "ctxchat watch -- python app.py",
    }
    for who, command in ways.items():
        setting, program = command.removesuffix("python app.py"), "python app.py"
        typed = wrap(
            [Segment(setting, palette.primary), Segment(program, palette.muted)], width - 2
        )
        lines += [[], *paragraph(who, None, width), *hang(Segment("  "), Segment("  "), typed)]
    after = f"An app with a setting for its server takes {url} or {url}/v1 there."
    return [*lines, [], *paragraph(after, palette.muted, width)]


def _changes(watcher: Watcher) -> str:
    """What ctxchat does to each request."""
    strategy, window = watcher.settings.get("strategy"), watcher.settings.get("num_ctx")
    changes = [strategy and f"trimmed by {strategy}", window and f"limit set to {window:,}"]
    return ", ".join(filter(None, changes))


def _address(url: str) -> str:
    return one_line(urlsplit(url).netloc or url, 40)

"""Text stays text: in every widget, at any size, in any script."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color

from ctxchat.core.display import visible
from ctxchat.ui.text import markdown
from ctxchat.ui.text.lines import wrap
from ctxchat.ui.text.markdown_chunks import MarkdownSplitter
from ctxchat.ui.text.palette import palette_of
from ctxchat.ui.themes import load_themes
from tests.driver import running, said, seed

MARKUP = "[/INST] [/mnt/data/models] [/ [[bold]] [b]x <b>y"
CODES = "\x1b[2J\x1b]0;title\x07\x9b1m"
THEMES = load_themes(Path("none")).usable
PALETTE = palette_of(THEMES["dark"])
REPLY = """# Title

Some *text* with `code`, <tags> and [a link](http://example.com).

```python
def f(x):

    return x  # [/done]
```

1. one
2. two
   - nested

| a | b |
|---|---|
| 1 | 你好 |

> quoted
"""


def plain(lines):
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def rendered(text, width=60):
    return plain(
        x
        for chunk in MarkdownSplitter().split(text)
        for x in markdown.render(chunk, PALETTE, width)
    )


@pytest.mark.parametrize(("text", "shown"), [(MARKUP, MARKUP), (CODES, visible(CODES))])
async def test_markup_and_codes_are_shown_as_typed_everywhere(config, scripted, text, shown):
    scripted.say(f"# {text}")
    await seed([text, text], text)
    async with running(config, chat=text, size=(200, 50)) as ui:

        def times():
            assert not re.search("[\x00-\x09\x0b-\x1f\x9b]", ui.screen)
            return ui.screen.count(shown)

        await ui.send(text)
        assert times() == 9 and said(scripted.replies[0]).count(text) == 3
        await ui.press("f7", "f7")
        assert times() == 9
        await ui.press("tab", "c", "e", "ctrl+v")
        assert ui.draft == f"{text}# {text}" and times()
        await ui.press("escape")
        for command in ("/chats", "/rename", "/delete", "/why a", "/compare"):
            await ui.enter(command)
            assert ui.dialog and times(), command
            while ui.dialog:
                await ui.press("escape")
        await ui.press("ctrl+r")
        await ui.type(text)
        assert times()


async def test_a_paste_is_one_unsent_draft(config, scripted):
    async with running(config) as ui:
        await ui.type("one\r\ntwo\r\n")
        assert ui.draft == "one\ntwo\n" and not scripted.replies


async def test_a_huge_paste_is_held_whole_and_a_larger_one_is_refused(config, scripted):
    text = "A line of a long log.\n" * 20_000
    async with running(config) as ui:
        await ui.type(text)
        assert ui.draft == text and "⟦1: 440.0 kB, 20,001 lines⟧" in ui.screen
        await ui.type("x" * 4_600_000)
        assert "limit is 5.0 MB" in ui.notice and ui.draft == text
        await ui.press("enter")
        await ui.answered()
        await ui.see("Shorten")
        assert re.search(r"is ~[\d,]+ tokens and the context limit is 8,192", ui.screen)
        await ui.press("escape")
        assert ui.draft == text and not scripted.replies
        await ui.press("backspace")
        assert ui.draft == ""


async def test_backspace_takes_a_whole_character(config):
    async with running(config) as ui:
        await ui.press("你", "好")
        await ui.type("e\u0301👩‍👩‍👧")
        left = []
        for _ in range(3):
            await ui.press("backspace")
            left.append(ui.draft)
        assert left == ["你好e\u0301", "你好", "你"]


async def test_a_reply_streamed_by_the_character_ends_as_the_stored_one_looks(config, scripted):
    scripted.say(REPLY, chunk=1, delay=0.002)
    async with running(config) as ui:
        await ui.send("Show me")
        streamed = plain(line for _, line in ui.chat.transcript.frame)
    async with running(config, resume=True) as ui:
        assert ui.texts[1] == REPLY
        assert plain(line for _, line in ui.chat.transcript.frame) == streamed
        assert "    return x  # [/done]" in ui.screen


async def test_no_color_leaves_every_status_readable(config, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    await seed(["First", "One"], strategy="stateless")
    async with running(config, chat="test") as ui:
        strips = ui.app.screen._compositor.render_strips()
        colours = {s.style.color for strip in strips for s in strip if s.style and s.style.color}
        assert all(len(set(colour.get_truecolor())) == 1 for colour in colours)
        assert "[stateless]" in ui.screen and "○ dropped" in ui.screen


def test_markdown():
    assert rendered(REPLY) == [
        *("Title", "", "Some text with code, <tags> and a link (http://example.com).", ""),
        *(" python", " def f(x):", "", "     return x  # [/done]", ""),
        *("1. one", "2. two", "   • nested", ""),
        *("a  │ b", "───┼─────", "1  │ 你好", "", "▎ quoted"),
    ]
    (chunk,) = MarkdownSplitter().split("```python\nreturn 'a'\n```")
    assert len({segment.style for segment in markdown.render(chunk, PALETTE, 40)[1]}) >= 3


@pytest.mark.parametrize(
    "text",
    [
        "*" * 1400 + "deep" + "*" * 1400,
        ">" * 200 + " deep",
        "__init__ &#x202e; ![deep](b)\n\n[deep]: c",
    ],
)
def test_markdown_hides_nothing(text):
    shown = "".join(rendered(text, 3000))
    assert shown.count("deep") == text.count("deep") and "\u202e" not in shown


@pytest.mark.parametrize("shape", ["w{} ", "w{}\n", "- w{}\n", "w{}\n\n", "| w{} | x |\n"])
@pytest.mark.parametrize("opening", ["", "```js\n", "| a | b |\n|---|---|\n"])
def test_long_replies_are_cut_into_small_chunks_that_lose_nothing(opening, shape):
    text = opening + "".join(shape.format(number) for number in range(1200))
    splitter = MarkdownSplitter()
    for end in [*range(0, len(text), 997), len(text)]:
        chunks = splitter.split(text[:end])
    assert (
        chunks == MarkdownSplitter().split(text) and max(len(chunk.text) for chunk in chunks) < 7000
    )
    assert re.findall(r"w\d+", " ".join(rendered(text))) == re.findall(r"w\d+", text)


@settings(max_examples=150)
@given(st.text("ab 你好，e\u0301😀\n", max_size=80), st.integers(4, 20), st.integers(0, 80))
def test_wrapping_fits_and_loses_nothing(text, width, cut):
    lines = wrap([Segment(text[:cut]), Segment(text[cut:], PALETTE.accent)], width)
    assert "".join(s.text for line in lines for s in line) == text.replace("\n", "")
    assert all(cell_len(line) <= width for line in plain(lines))


def test_chinese_fills_its_lines_and_starts_none_with_a_closing_mark():
    assert plain(wrap([Segment("ab 你好世界，再见")], 10)) == ["ab 你好世", "界，再见"]


@pytest.mark.parametrize("name", THEMES)
def test_every_theme_is_legible(name):
    def light(colour):
        parts = (
            c / 12.92 if c <= 0.03928 else ((c + 0.055) / 1.055) ** 2.4
            for c in Color.parse(colour).normalized
        )
        return (
            sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), parts, strict=True))
            + 0.05
        )

    theme = THEMES[name]
    names = ("foreground", "primary", "secondary", "accent", "success", "warning", "error")
    for colour in (theme.variables["muted"], *(getattr(theme, each) for each in names)):
        low, high = sorted([light(colour), light(theme.background)])
        assert high / low >= (7 if name == "high-contrast" else 4.5), colour


@pytest.mark.parametrize("size", [(20, 6), (45, 14)])
async def test_a_tiny_terminal_is_cramped_but_works(config, size):
    await seed(["Show me", REPLY])
    async with running(config, chat="test", size=size) as ui:
        await ui.send("More")
        await ui.press("ctrl+o", *["f7"] * 5, "ctrl+o", "pageup", "tab", "up", "up", "escape")
        for key in ("f1", "f8", "f9", "ctrl+r"):
            await ui.press(key)
            while ui.dialog:
                await ui.press("escape")
        assert ui.texts[-2:] == ["More", "Noted."]


async def test_scrolling_passes_every_line_once_and_a_stream_does_not_move_it(config, scripted):
    await seed(["Count", "\n".join(f"line {number}" for number in range(300))])
    release = scripted.hold("Late words")
    async with running(config, chat="test") as ui:
        transcript, tops = ui.chat.transcript, []
        await ui.enter("More")
        await ui.see("Late wor")
        while not tops or tops[-1] != "you":
            transcript.action_scroll_lines(-1)
            tops.append(plain([transcript.frame[0][1]])[0])
        numbers = [int(top[5:]) for top in tops if top.startswith("line")]
        assert numbers == list(range(numbers[0], -1, -1))
        release.set()
        await ui.answered()
        assert "line 0" in ui.screen and "Late" not in ui.lines[-6]
        transcript.action_scroll_lines(10_000)
        await ui.settle()
        assert transcript.frame and transcript.top is None and "  Late words" in ui.screen


@pytest.mark.parametrize("scroll", [[], ["pageup"], ["pageup"] * 9])
async def test_tab_selects_the_last_message_while_the_panel_hides_the_transcript(config, scroll):
    await seed([f"Message {number}" for number in range(20)])
    async with running(config, chat="test", size=(80, 24)) as ui:
        await ui.press(*scroll, "ctrl+o", "tab")
        assert ui.chat.transcript.selected == ui.messages[-1].id
        assert "▌ Message 19" in ui.screen

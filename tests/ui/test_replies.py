"""A reply on screen means what it says: drawing removes only what plainly is markup."""

import re
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.ui.text import markdown
from ctxchat.ui.text.code_blocks import code_blocks
from ctxchat.ui.text.markdown_chunks import MarkdownSplitter
from tests.driver import SMALL, running, said, seed
from tests.ui.test_text import PALETTE, rendered

CASES = Path(__file__).with_name("replies")

# The oracle is these tables: each text, and what a reader must see of it.
LITERAL = r"""
2*3*4 ¦ 2**3 + 4**2 ¦ a * b * c ¦ (a+b)*(c+d)*(e) ¦ x*y + y*z ¦ 长*宽*高 ¦ 长**2 + 宽**2 ¦ 2 *3* 4
src/*/*.c ¦ *.py and *.md ¦ **/*.js ¦ **/api/** ¦ '*test*' ¦ *.* ¦ a/**/b ¦ test_*.py ¦ /* note */
^\d+\.\d+$ ¦ .*foo.* ¦ [a-z]*[0-9]* ¦ \(\*\) ¦ \\ ¦ \_ \# \[x\] ¦ (a*)(b*) ¦ f(*args, **kwargs)
C:\Users\kim\.config\_old\a.txt ¦ \\nas\photos ¦ C:\tmp\*.log ¦ D:\ ¦ ~/a ~/b ¦ ~5 to ~7
snake_case_name ¦ __init__ ¦ __a__.__b__ ¦ _private ¦ _sunder_ ¦ ___ ¦ a[0](x) ¦ [i](j) ¦ - [x]
<b>x</b> ¦ <!-- note --> ¦ List<int> ¦ &amp; &lt; &#x202e; &copy; ¦ <a@b.org> ¦ ![alt](a.png "A")
$a*b*c$ ¦ $p^* q^*$ ¦ $\{x\}_{i}$ ¦ \(a *b* c\) ¦ \[ x_1 \\ y_1 \] ¦ $$a **b** c$$ ¦ $5 and $6
https://a.org/*x*/_y_/%20/长城 ¦ <https://a.org/a%20b> ¦ [x](javascript:alert(1)) ¦ [1][2]
rm *tmp* ¦ find -name *test* ¦ *my_name* ¦ p = *q; r* s ¦ /**doc**/ ¦ it`s a dog`s life
"""
LITERALS = [text for line in LITERAL.strip().split("\n") for text in line.split(" ¦ ")]
MARKUP = {
    "**bold**": "bold",
    "*in italics*": "in italics",
    "***both***": "both",
    "**a *b* c**": "a b c",
    "**a *b***": "a b",
    "~~gone~~": "gone",
    "**Note:**this": "Note:this",
    "**1.** **$5** or **50%**,": "1. $5 or 50%,",
    "**注意：**先": "注意：先",
    "叫**“缓存”**的": "叫“缓存”的",
    "**「重要」**です": "「重要」です",
    "**중요(x)**합니다": "중요(x)합니다",
    "`*a* \\ <br>`": "*a* \\ <br>",
    "**`x`**": "x",
    "`` `x` ``": "`x`",
    "**https://a.org/**": "https://a.org/",
    "**2*3**": "2*3",
    "**$HOME** or **$PATH**": "$HOME or $PATH",
    "**C**reate **API**s in **src/**": "Create APIs in src/",
    "**A**/**B**": "A/B",
    "**All done**✅ **مرحبا بك**،": "All done✅ مرحبا بك،",
    '[a **b**](https://a.org/长_(城) "Title")': 'a b (https://a.org/长_(城) "Title")',
    "\u2067abc\u2069": "abc",
}
LITERAL_BLOCKS = [
    *("$$\ny\n=\nk x\n- c d e\n\n# *a*\n> b\n$$", "\\[\n+ a\n---\n1) b\n\\]"),
    *("So $$\n- ab\n* cd\n$$", "\\begin{align*}\na &= *b* \\\\\n- cd\n\\end{align*}"),
    *('[1]: https://a.org "Title"', "[^1]: A note", "<div>\n<br>\n</div>", "y\n=\nx"),
    *(">>> 1 + 1\n2", ">= 3", "> 5 is large", "# of rows", "#", "#include <a>", "## Hi ##"),
    *("* * * * * run", "* * * * *", "0 5 * * 1", "_ _ _ _", "10\n- 3\n+ 2", "- old\n+ new", "-"),
    *("7. seven\n7. again\n003) three", "1984.", "a[0]\n~~~^^^", "a | b", "C:\\a\\\nnext"),
    "`this' and `that'",
]
BLOCKS = {
    "So {}": "So {}",
    "## So {}": "So {}",
    "- So {}\n- more": "• So {} • more",
    "12. So {}\n    - inner": "12. So {} • inner",
    "> So {}": "▎ So {}",
    "> $$\n> - cd\n> $$\n> So {}": "▎ $$ ▎ - cd ▎ $$ ▎ So {}",
    "| a | b |\n|--|--|\n| So {} | c |": "a b So {} c",
    "| a | b |\n|--|--|\n| c | So {} | d | e |\n| f |": "a b c So {} | d | e f",
}
FENCES = {"```\n{}\n```": "{}", "~~~~c a=b\n{}\n~~~~": "c a=b {}"}

spans = st.sampled_from([*((text, text) for text in LITERALS), *MARKUP.items()])


@st.composite
def blocks(draw):
    parts = draw(st.lists(spans, min_size=1, max_size=4))
    source, shown = (" and ".join(side) for side in zip(*parts, strict=True))
    form, look = draw(st.sampled_from([*BLOCKS.items(), *FENCES.items()]))
    if form in FENCES:
        shown = source.replace("\u2067", "\\u2067").replace("\u2069", "\\u2069")
    return form.format(source), look.format(shown)


def squeezed(text):
    """Without what layout adds."""
    return re.sub(r"[\s│┼─]", "", text)


def drawn(text, width=60):
    """Each line is cut at the edge, as on screen."""
    return squeezed("".join(line[:width] for line in rendered(text, width)))


def is_within(part, whole):
    rest = iter(whole)
    return all(character in rest for character in part)


def segments(text, width=60):
    chunks = MarkdownSplitter().split(text)
    return [s for chunk in chunks for line in markdown.render(chunk, PALETTE, width) for s in line]


@settings(max_examples=300)
@given(st.lists(blocks() | st.sampled_from([(b, b) for b in LITERAL_BLOCKS]), max_size=4))
def test_exactly_the_markup_is_removed(parts):
    source, shown = ("\n\nThen\n\n".join(part[side] for part in parts) for side in (0, 1))
    assert drawn(source, 400) == squeezed(shown)


@pytest.mark.parametrize("text", [*LITERALS, *LITERAL_BLOCKS])
def test_what_is_not_markup_shows_as_written_at_every_point_of_a_stream(text):
    assert drawn(text) == squeezed(text)
    for end in range(len(text)):
        assert is_within(re.sub(r"[\s*`~>#-]", "", text[:end]), drawn(text[:end]))


SOUP = [*"*_`~#>-+|\\$[]()<&!=:.1a长 \n\t\r", "**", "```", "\n\n", "\n|-|-|\n", "- ", "> ", "word"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(SOUP), max_size=40).map("".join), st.integers(8, 60))
def test_no_text_at_all_loses_a_character_that_is_never_markup(text, width):
    kept = re.sub(r"\\\||[^\w\\+$\[\]()<&!=.]", "", text)
    shown = drawn(text, width)
    # A table's wrapped cells are read across, so only counts can be compared there.
    assert all(shown.count(character) >= kept.count(character) for character in kept)
    assert "|" in text or is_within(kept, shown)


@pytest.mark.parametrize("name", ["stars-paths", "math"])
def test_arithmetic_paths_and_formulas_keep_their_lines(name):
    text = (CASES / f"reply-{name}.md").read_text("utf-8")
    assert rendered(text, 80) == text.rstrip().split("\n")


def test_every_word_of_a_table_shows():
    assert rendered((CASES / "reply-table.md").read_text("utf-8"))[2:] == [
        "count files │ ls | wc -l then read the number",
        "size        │ |x| is never negative",
        "steps       │ mix",
        "            │ bake",
    ]
    table = "a|b\n-|--\n<br>|x \\| y\n$\\|v\\|$|1|2"
    assert rendered(table)[2:] == ["<br>    │ x | y", "$\\|v\\|$ │ 1|2"]


def test_prices_open_no_formula():
    assert rendered("|a|b|\n|-|-|\n|$5|US$|\n| $$ | c |\n| d | **e** |")[2:] == [
        *("$5 │ US$", "$$ │ c", "d  │ e")
    ]
    assert rendered("- Cafe ($$)\n- **Bar**") == ["• Cafe ($$)", "• Bar"]


def test_code_without_a_fence_keeps_its_indent():
    assert rendered("def f():\n    a()\n\n    b()")[-1].startswith("    ")


def test_chinese_bold_is_bold():
    found = segments((CASES / "reply-cjk-bold.md").read_text("utf-8"))
    assert [s.text for s in found if s.style and s.style.bold] == ["注意：", "“缓存”", "正常"]


def test_isolates_are_hidden_and_overrides_are_exposed():
    assert rendered((CASES / "reply-bidi.md").read_text("utf-8")) == ["שלום ctxchat עולם"]
    assert rendered("a\u202eb") == ["a\\u202eb"]


def test_each_part_of_an_address_links_to_all_of_it():
    text = (CASES / "reply-links.md").read_text("utf-8")
    long, linked = text.split()[-1], {}
    for segment in segments(text, 40):
        if segment.style.link:
            linked[segment.style.link] = linked.get(segment.style.link, "") + segment.text
    assert linked == {
        "https://example.org/wiki/%E9%95%BF%E5%9F%8E": "词条https://example.org/wiki/长城",
        "https://example.org/a%20b": "https://example.org/a%20b",
        long: long,
    }


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("[a](file:///etc/passwd) [b](javascript:x) vscode://a <ssh://b>", set()),
        ("[a](https://a.org/\x1b\\\x1b]0;x\x07)", set()),
        ("https://a.org/\x9c\x1b[2J", {"https://a.org/"}),
        ("(**https://a.org/b_(c)**). 见https://a.org。", {"https://a.org/b_(c)", "https://a.org"}),
        ("https://a.org/');quit('x", {"https://a.org/');quit('x"}),
    ],
)
def test_only_safe_addresses_are_links(text, links):
    found = segments(text)
    assert {s.style.link for s in found if s.style and s.style.link} == links
    assert all(s.text.isprintable() for s in found)


def test_a_long_formula_and_a_long_line_stay_as_written_across_chunks():
    for text in ("$$\n" + "- ab *c* d\n" * 400 + "$$", "So " + "- > # " * 2000):
        assert drawn(text) == squeezed(text)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: "a" + "\u0301" * (n * 28),
        lambda n: "|a" * n + "|\n" + "|-" * n + "|\n" + "|b|\n" * n,
    ],
)
def test_drawing_takes_steps_in_proportion_to_the_text(make):
    def steps(size):
        calls = []
        markdown.render.cache_clear()
        sys.setprofile(lambda *event: calls.append(None))
        try:
            shown = drawn(make(size), 10_000 if "\u0301" in make(1) else 60)
        finally:
            sys.setprofile(None)
        assert all(shown.count(each) == make(size).count(each) for each in "ab\u0301")
        return len(calls)

    rendered("Import the parser.")
    assert steps(1400) < 6 * steps(350)


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        ("```python\nx\n```", "code.py"),
        ("```\nx\n```", "code.txt"),
        ('```js title="src/app.js"\nx\n```', "app.js"),
        ("```sh\n# ../../run.sh\nx\n```", "run.sh"),
        ("Put this in `main.py`, beside `a.csv`:\n```python\nx\n```", "main.py"),
        ("Use `os.path`:\n```python\nx\n```", "code.py"),
    ],
)
def test_a_block_of_code_suggests_a_name(reply, name):
    assert [block.file_name for block in code_blocks(reply)] == [name]


def test_a_block_of_code_is_exact():
    code = "all:\n\techo $$\n\n>>> 1\n# note\n    ```\n"
    assert [block.text for block in code_blocks(f"```make\n{code}```\n- ```\n  a\n  ```")] == [
        *(code, "a\n")
    ]


def test_code_that_is_indented_less_than_its_fence_stays_one_block():
    reply = "1. Run:\n   ```py\nif x:\n    y\n```\n2. **Done**"
    assert [block.text for block in code_blocks(reply)] == ["if x:\n    y\n"]
    assert rendered(reply)[-1] == "2. Done"


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("```markdown\n# A\n```sh\nls\n```\nB\n```", "# A\n```sh\nls\n```\nB\n"),
        ("Like so: ```python\n# Add\nf()\n```", "# Add\nf()\n"),
        ("1. Run: ```sh\n   ls\n   ```", "ls\n"),
        ("```python\nf()```", "f()\n"),
        ("```rust\n///```\nf()\n```", "///```\nf()\n"),
        ("Run:\n\n    ```sh\n    ls\n    ```", "ls\n"),
    ],
)
def test_fences_as_models_write_them(reply, code):
    reply += "\n\n**Done**"
    assert [block.text for block in code_blocks(reply)] == [code]
    assert rendered(reply)[-1] == "Done"


async def test_raw_text_saving_code_and_links(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = []

    async def browser(address):
        opened.append(address)
        return True

    monkeypatch.setattr("ctxchat.ui.commands.messages.open_in_browser", browser)
    await seed(["Hi", "**See** https://a.org/it's\n```sh\nls\n```\n```python\nprint('é')\n```"])
    async with running(config, chat="test", size=SMALL) as ui:
        await ui.click("https://a.org")
        await ui.enter("/open file:///etc/passwd")
        assert opened == ["https://a.org/it's"] and "Only http" in ui.notice
        await ui.press("tab", "v")
        assert "**See**" in ui.screen and "```sh" in ui.screen and "raw text" in ui.screen
        await ui.press("v")
        assert "**See**" not in ui.screen
        await ui.press("w", "down", "enter", "enter")
        await ui.see("Saved")
        assert Path("code.py").read_text("utf-8") == "print('é')\n"
        await ui.press("escape")
        for answer, kept in (("enter", "print('é')\n"), ("y", "ls\n")):
            await ui.enter("/save 1 code.py")
            assert ui.dialog == "Replace the file?"
            await ui.press(answer)
            assert Path("code.py").read_text("utf-8") == kept


async def test_thinking_in_tags_is_collapsed_stored_and_not_sent_again(config, scripted):
    reply = (CASES / "reply-think.md").read_text("utf-8")
    scripted.models[config.settings.model].capabilities += ("thinking",)
    async with running(config) as ui:
        for text in (reply, reply.removeprefix("<think>\n")):
            scripted.say(text, chunk=3)
            await ui.send("Hi")
            assert ui.texts[-1] == "Hello there."
            assert ui.messages[-1].thinking == "A greeting. Keep it short."
        assert "greeting" not in ui.screen + ui.request + said(scripted.replies[-1])
        await ui.press("tab", "v")
        assert "A greeting. Keep it short." in ui.screen

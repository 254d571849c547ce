"""Cutting documents and code into passages."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.context.recall.splitting import CODE_SIZE, landmarks, split

SENTENCES = "The pump starts when the tank is low. It stops again\nonce the float has risen. " * 9
PIECES = ["\n", "\n\n", "# A", "- b", "1. c", "|d|", "```", "===", "---", "  ", "**", ":", "。"]
PIECES += ["def f():", "class G:", "@h", "word " * 90, "字" * 300, "1.1 Title", "x" * 700, "\t"]


def parts(text, name):
    return [
        (text[each.start : each.stop], *(text[slice(*s)] if s else "" for s in each[3:]))
        for each in split(text, name)
    ]


def marks(text, name):
    return [(depth, text[start:stop]) for depth, start, stop in landmarks(text, name)]


@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    st.sampled_from(["", "a.md", "a.py", "a.csv"]),
)
def test_passages_hold_all_of_a_text_once_and_in_order(text, name):
    found = [passage for passage, _, _ in parts(text, name)]
    assert "".join("".join(found).split()) == "".join(text.split())
    assert all(passage.strip() for passage in found)


def test_hard_wrapped_prose_is_cut_between_sentences():
    found = parts(SENTENCES, "a.txt")
    assert len(found) > 1 and all(passage.endswith(".") for passage, _, _ in found)


@pytest.mark.parametrize(
    ("first", "second", "titles"),
    [
        ("# Pumps", "## Floats", ["# Pumps", "## Floats"]),
        ("=====\nPumps\n=====", "Floats\n~~~~~~", ["Pumps", "Floats"]),
        ("2 Pumps", "2.1 Floats", ["2 Pumps", "2.1 Floats"]),
    ],
)
def test_headings_are_found_with_their_depth(first, second, titles):
    text = f"{first}\n{SENTENCES}\n{second}\n{SENTENCES}"
    assert marks(text, "a.txt") == list(enumerate(titles))
    assert parts(text, "a.txt")[-1][2] == second


def test_an_indented_description_keeps_its_term():
    text = "pump.start(delay)\n\n   " + SENTENCES.replace("\n", "\n   ")
    assert parts(text, "a.rst")[-1][1] == "pump.start(delay)"


def test_rows_keep_their_header_unless_a_range_leaves_it_out():
    text = "\n".join(["town,people", *(f"town {n},{n * 1000}" for n in range(200))])
    assert {lead for _, lead, _ in parts(text, "a.csv")[1:]} == {"town,people"}
    assert {lead for _, lead, _ in parts(text, "a.csv:50-250")} == {""}


@pytest.mark.parametrize(
    ("before", "header"),
    [
        ("Club accounts for May,,\n,,\n", "name,paid,owed"),
        ("Club accounts\n\n", "name,paid,owed"),
        ("sep=;\n", "name;paid;owed"),
        ("", ",May,,June,\nname,paid,owed,paid,owed"),
        ("", "member,May,May\nname,paid,owed"),
        ("", "name,2024,2025"),
        ("", '"name, in full",paid,owed'),
        ("## Sheet: A\nx,y\n1,2\n\n## Sheet: B\n", "name,paid,owed"),
    ],
)
def test_rows_keep_the_lines_that_name_their_columns(before, header):
    rows = (f"Ann {n},{n},7".replace(",", ";" if ";" in header else ",") for n in range(200))
    name = "a.xlsx" if "Sheet" in before else "a.csv"
    assert parts(before + "\n".join([header, *rows]), name)[-1][1] == header


def test_a_long_method_keeps_its_first_line_and_its_class():
    body = "".join(f"        total += step({n})\n" for n in range(100))
    text = f"class Pump:\n    size = 1\n\n    @cached\n    def run(self):\n{body}"
    assert parts(text, "a.py")[-1][1:] == ("    def run(self):", "class Pump:")
    assert marks(text, "a.py") == [(0, "class Pump:"), (1, "    def run(self):")]


def test_functions_without_a_keyword_are_definitions():
    text = "static int add(int a, int b)\n{\n    if (a) {\n        return a;\n    }\n}\n"
    assert marks(text, "a.c") == [(0, "static int add(int a, int b)")]


@pytest.mark.parametrize("name", ["a.txt", "a.js", "a.csv"])
@pytest.mark.parametrize("unit", ["var a=f(b);", "水泵在水位低时启动，", "x", "# h\n", ".", "- "])
def test_no_passage_is_huge(unit, name):
    found = parts(unit * 5000 + "x", name)
    assert max(len(text.encode()) for part in found for text in part) <= 1.2 * CODE_SIZE

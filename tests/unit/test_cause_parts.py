"""Cutting a request into pieces, and scoring words from a server's likeliest tokens."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.backends.dialects import completions, ollama
from ctxchat.cause.pieces import Pieces
from ctxchat.cause.scoring import UNLISTED_PENALTY, Words, log_probability, words_in
from ctxchat.context.wording import FACTS_HEADING, RECALL_END, RECALL_HEADING, SUMMARY_HEADING
from ctxchat.core.blocks import Block, message_block
from ctxchat.core.errors import UsageError
from ctxchat.core.records import PromptMessage, ToolCall
from ctxchat.core.request import Request
from ctxchat.core.tools import text_with_calls

TEXTS = st.text("ab 锁号码是。🙂é\n.", min_size=1, max_size=30).filter(str.strip)


def pieces_of(messages, blocks=None):
    blocks = blocks or [message_block(message, 0) for message in messages]
    return Pieces(Request(ollama.WIRE, "m", tuple(messages)), blocks)


def said(pieces, kept):
    return [(m.role, text_with_calls(m)) for m in pieces.request_with(kept).messages]


@given(st.lists(TEXTS, min_size=1, max_size=7), st.data())
def test_a_request_has_the_question_and_exactly_the_pieces_that_are_kept(texts, data):
    texts = [f"{text}<{n}>" for n, text in enumerate(texts)]
    messages = [PromptMessage(("user", "assistant")[n % 2], t) for n, t in enumerate(texts)]
    pieces = pieces_of([*messages, PromptMessage("user", "Well?")])
    assert [piece.text for piece in pieces.all] == [text.strip() for text in texts]
    kept = [piece for piece in pieces.all if data.draw(st.booleans())]
    role, last = (turns := said(pieces, kept))[-1]
    assert role == turns[0][0] == "user" and last.endswith("Well?")
    for piece in pieces.all:
        assert any(piece.text in text for _, text in turns) == (piece in kept)


@given(st.lists(TEXTS, min_size=3, max_size=7))
def test_each_of_several_like_messages_is_its_own_piece(texts):
    messages = [PromptMessage(("user", "assistant")[n % 2], t) for n, t in enumerate(texts)]
    messages.append(PromptMessage("user", texts[0]))
    pieces = pieces_of(messages)
    assert [piece.message for piece in pieces.all] == list(range(len(texts)))


def test_headings_and_labels_go_with_what_they_stand_over():
    summary = f"Bikes came up.\n{FACTS_HEADING}\n[1] 锁是 7731"
    asked = f"{RECALL_HEADING}\n… user: It is red 🙂\n\n{RECALL_END}\nred"
    pieces = pieces_of(
        [
            PromptMessage("system", f"Be brief.\n\n{SUMMARY_HEADING}\n{summary}"),
            PromptMessage("user", asked),
        ],
        [
            Block(kind="system", label="system", text="Be brief."),
            Block(kind="summary", label="summary", text=summary),
            Block(kind="passage", label="turn 2", text="It is red 🙂", status="recalled"),
            Block(kind="draft", label="draft", text="red"),
        ],
    )
    _, gist, fact, passage = pieces.all
    assert (gist.text, fact.text) == ("Bikes came up.", "[1] 锁是 7731")
    assert said(pieces, []) == [("user", "red")]
    assert said(pieces, [passage]) == [("user", asked)]
    assert said(pieces, [fact])[0][1] == f"{SUMMARY_HEADING}\n{FACTS_HEADING}\n{fact.text}"


def test_a_file_is_left_out_whole_though_its_stored_block_only_names_it():
    file = '<file name="a.txt">\nThe code is 7731.\n</file>'
    pieces = pieces_of(
        [PromptMessage("user", f"{file}\n\nWhat is in a.txt?")],
        [
            Block(kind="file", label="file", text="a.txt"),
            Block(kind="draft", label="draft", text="What is in a.txt?"),
        ],
    )
    assert [piece.text for piece in pieces.all] == [file]
    assert said(pieces, []) == [("user", "What is in a.txt?")]


def test_a_call_and_its_result_are_each_valid_without_the_other():
    pieces = pieces_of(
        [
            PromptMessage("user", "Weather?"),
            PromptMessage("assistant", "", tool_calls=(ToolCall("weather", "{}", "1"),)),
            PromptMessage("tool", "Sleet", tool_name="weather", tool_call_id="1"),
        ]
    )
    call, result = pieces.all
    assert [role for role, _ in said(pieces, [call])] == ["user", "assistant", "tool"]
    assert "Sleet" not in str(said(pieces, [call]))
    ((role, text),) = said(pieces, [result])
    assert role == "user" and "Sleet" in text


@pytest.mark.parametrize(
    ("reply", "phrase", "words"),
    [
        ("It is Öland 7731.", "oland", ("It is", " Öland")),
        ("It is 7731", "7731", ("It is", " 7731")),
        ("你的号码是七七三一。", "七七三一", ("你的号码是", "七七三一")),
        ("Fine 🙂", "🙂", ("Fine", " 🙂")),
        (" Ahoy there", "", ("", "Ahoy there")),
    ],
)
def test_the_words_are_spelled_as_the_reply_has_them(reply, phrase, words):
    assert words_in(reply, phrase) == words


@pytest.mark.parametrize(("reply", "phrase"), [("Yes.", "no"), (" ", "")])
def test_words_that_the_reply_lacks_are_refused(reply, phrase):
    with pytest.raises(UsageError):
        words_in(reply, phrase)


@given(TEXTS, st.data())
def test_any_part_of_a_reply_is_found_in_it(reply, data):
    start = data.draw(st.integers(0, len(reply) - 1))
    words = words_in(reply, reply[start : start + 5])
    assert words.text.strip() and words.lead + words.text in reply


@given(TEXTS, st.booleans())
async def test_a_score_adds_up_each_token_whether_or_not_the_model_writes_it(text, follows):
    async def go_on(start, most):
        wanted = [(c.encode(), -0.5) for c in text[len(start) - 1 :][:most]]
        return [[each] if follows else [(b"#", -0.1), each] for each in wanted]

    assert await log_probability(Words(">", text), go_on, -60) == -0.5 * len(text)


@given(TEXTS, st.lists(st.tuples(st.binary(max_size=3), st.floats(-9, 0)), min_size=1))
async def test_a_score_ends_whatever_the_tokens_are(text, choices):
    async def go_on(start, most):
        assert text.startswith(start)
        return [choices] * most

    assert -20 <= await log_probability(Words("", text), go_on, -20) <= 0


async def test_an_unlisted_token_is_below_all_that_are_listed():
    async def go_on(start, most):
        return [[(b"No", -1.0), (b"Hm", -4.0)]]

    assert await log_probability(Words("", "Yes"), go_on, -60) == -4 - UNLISTED_PENALTY


def test_both_dialects_read_log_probabilities_and_skip_what_is_none():
    others = [{"token": "", "bytes": [228], "logprob": -2}, {"token": "x", "logprob": None}]
    entries = [{"token": "a", "logprob": -1.0, "top_logprobs": others}, {}, 3]
    for reader, item in (
        (ollama.Reader(), {"logprobs": entries}),
        (completions.Reader(), {"choices": [{"logprobs": {"content": entries}}]}),
    ):
        reader.feed(item)
        assert reader.finish().places == ([(b"a", -1.0), (b"\xe4", -2.0)],)

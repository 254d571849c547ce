"""Tokenizers built from small vocabularies, beside a plain reading of each algorithm."""

import gc
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.tokens import encoding
from ctxchat.tokens import tokenizer as tokenizer_module
from ctxchat.tokens.cache import Cache
from ctxchat.tokens.estimate import Estimator
from ctxchat.tokens.specials import Specials, first_come
from ctxchat.tokens.splits import SPLITS
from ctxchat.tokens.tokenizer import Encoder, Reading, Tokenizer
from ctxchat.tokens.vocabulary import UnknownVocabulary, Vocabulary, read_vocabulary

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)

SPECIALS = {"<bos>": 3, "<end>": 3, "<unused7>": 3, "\n": 4, "\n\n": 4, "<b>": 4, "<|turn>": 4}
# `▁bab` is in the vocabulary, but `ab` merges first and no pair leads on from there.
PIECES = ["ab", "▁a", "你好", "▁ab", "abab", "ba", "▁ba", "▁▁", "a▁b", "好é", "▁bab", *"ab▁你好"]


def info(architecture, **arrays):
    return {"general.architecture": architecture} | {
        f"tokenizer.ggml.{key}": value for key, value in arrays.items()
    }


def scored(architecture="gemma3", **more):
    tokens = [*SPECIALS, *PIECES]
    arrays = {
        "model": "llama",
        "tokens": tokens,
        "token_type": [SPECIALS.get(token, 1) for token in tokens],
        "scores": [-index for index in range(len(tokens))],
        "bos_token_id": 0,
    }
    return info(architecture, **arrays | more)


def byte_level(pre):
    tokens = [
        "<end>",
        *map(chr, range(0x21, 0x7F)),
        "Ġ",
        "Ċ",
        "Ġa",
        "ab",
        "12",
        "123",
        "Ã",
        "©",
        "Ã©",
    ]
    return info(
        "llama",
        model="gpt2",
        pre=pre,
        tokens=tokens,
        token_type=[3] + [1] * (len(tokens) - 1),
        merges=["Ġ a", "a b", "1 2", "12 3", "Ã ©"],
        add_bos_token=False,
    )


def tokenizer(model_info, longest_first=False, ceiling=10**9, space_prefix=False):
    vocabulary = read_vocabulary(model_info)
    reading = Reading(longest_first, space_prefix)
    return Tokenizer(vocabulary, Encoder(vocabulary), reading, ceiling)


SCORED = tokenizer(scored())


def sentencepiece(text):
    parts = list(text.replace(" ", "▁"))
    if "".join(parts) in PIECES:
        return 1
    while pairs := [
        (PIECES.index(parts[at] + parts[at + 1]), at)
        for at in range(len(parts) - 1)
        if parts[at] + parts[at + 1] in PIECES
    ]:
        _, at = min(pairs)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return sum(1 if part in PIECES else len(part.encode()) for part in parts)


@seeded
@given(st.lists(st.text("ab ▁你好好é🙂\0", max_size=20), min_size=1, max_size=3))
def test_sentencepiece_merges_by_score_and_falls_back_to_bytes(lines):
    assert SCORED.count("\n".join(lines)) == sum(map(sentencepiece, lines)) + len(lines) - 1


def test_a_token_that_merging_never_reaches_is_not_used():
    assert SCORED.count("b bab") == 4
    # Unless it is a whole stretch, and the engine is Ollama's own.
    assert (SCORED.count(" bab"), tokenizer(scored(), longest_first=True).count(" bab")) == (1, 3)


def test_the_two_engines_cut_out_special_tokens_in_a_different_order():
    assert SCORED.count("a\n\n\nb") == 5
    assert tokenizer(scored(), longest_first=True).count("a\n\n\nb") == 4
    assert first_come(["\n", "\n\n", "  ", "   ", "<b>"]) == ["\n", "  ", "<b>"]


def test_llama_puts_a_space_before_each_stretch():
    assert tokenizer(scored("llama"), space_prefix=True).count("b<end>b<end>") == 6
    assert SCORED.count("b<end>b<end>") == 4


@pytest.mark.parametrize(
    "named", [{"architecture": "gemma4"}, {"model": "gemma4"}, {"pre": "gemma4"}]
)
def test_gemma_4_goes_by_merges_and_not_by_scores(named):
    gemma4 = tokenizer(scored(**named, merges=["b a", "▁ ba", "你 好"]))
    assert gemma4.count("b bab") == 3
    assert gemma4.count("你好🙂<|turn>") == 1 + 4 + 1


@pytest.mark.parametrize(("pre", "digits"), [("default", 2), ("llama-bpe", 2), ("qwen2", 5)])
def test_byte_level_merges_stay_inside_words(pre, digits):
    counter = tokenizer(byte_level(pre))
    assert counter.count("12312") == digits
    assert counter.count("ab abé<end>") == 5


def test_a_byte_without_a_token_is_dropped():
    assert tokenizer(byte_level("smollm")).count("a\x04b") == 2


GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
IN_TURN = {
    "default": [r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9]{3}"],
    "smollm": [r"\p{N}", GPT2],
}
awkward = st.text("as'Z 12²\n\t\r.`$好\u0301\u3000🙂/", max_size=30)


@seeded
@given(awkward)
def test_one_pattern_splits_as_several_do_in_turn(text):
    for pre, patterns in IN_TURN.items():
        words = [text]
        for pattern in patterns:
            words = [part for word in words for part in regex.split(f"({pattern})", word) if part]
        assert regex.findall(SPLITS[pre], text) == words


@pytest.mark.parametrize("pre", {pattern: pre for pre, pattern in SPLITS.items()}.values())
def test_no_split_skips_a_character(pre):
    text = "He'S  x\n\n 9 `/$é\n ~"
    assert tokenizer(byte_level(pre)).count(text) == len(text)


@pytest.mark.parametrize(
    ("model_info", "why"),
    [
        ({}, "no vocabulary"),
        (byte_level("martian"), "martian"),
        (scored(model="t5"), "t5"),
        (scored(scores=[]), "incomplete"),
        (scored(token_type=None), "incomplete"),
    ],
)
def test_an_unusable_vocabulary_says_why(model_info, why):
    with pytest.raises(UnknownVocabulary, match=why):
        read_vocabulary(model_info)


def test_a_vocabulary_survives_the_disk_and_damage_is_noticed(tmp_path):
    vocabulary, cache = read_vocabulary(scored()), Cache(tmp_path, "digest", "0.24.0", False)
    cache.keep(vocabulary)
    assert cache.read(Vocabulary) == vocabulary
    (file,) = tmp_path.rglob("*.vocabulary")
    data = file.read_bytes()
    for damaged in (b"", data[:-1], data[:-1] + b"?", bytes(4)):
        file.write_bytes(damaged)
        assert cache.read(Vocabulary) is None


def test_a_long_text_is_cut_into_blocks_without_changing_its_count(monkeypatch):
    counters = [tokenizer(scored("llama"), space_prefix=True), tokenizer(byte_level("default"))]
    text = "ab ab  ab\nab 123 " * 50
    whole = [counter.count(text) for counter in counters]
    monkeypatch.setattr(tokenizer_module, "BLOCK", 41)
    assert [counter.count(text) for counter in counters] == whole


@pytest.mark.parametrize("unit", ["a", " ", "\n", "好", "\ud800", "<"])
def test_a_giant_run_is_counted_as_too_large(unit):
    for counter in (tokenizer(scored(), ceiling=4096), Estimator()):
        assert counter.count(unit * 5_000_000) > 500_000


def test_a_million_spaces_do_not_overflow_the_pattern_matcher():
    assert tokenizer(byte_level("llama3")).count(" " * 1_000_000 + "b") == 1_000_001


def test_defusing_breaks_control_tokens_and_leaves_ordinary_text():
    escape_control_tokens = SCORED.controls.escape_control_tokens
    assert (
        escape_control_tokens("<end><|turn><unused7>[img-12]")
        == "<¦end><¦|turn><¦unused7>[¦img-12]"
    )
    ordinary = "<b>a</b>\n\n  [img-x] <unused8> <endless>"
    assert escape_control_tokens(ordinary) == ordinary
    assert Estimator().controls.escape_control_tokens("<end_of_turn> <s>") == "<¦end_of_turn> <s>"


@seeded
@given(st.lists(st.sampled_from(["<", "end", ">", "<end>", "[", "img-0]", "¦"])).map("".join))
def test_defusing_is_complete_and_idempotent(text):
    once = SCORED.controls.escape_control_tokens(text)
    assert "<end>" not in once
    assert "[img-0]" not in once
    assert SCORED.controls.escape_control_tokens(once) == once
    assert once.replace("¦", "") == text.replace("¦", "")


def test_a_vocabulary_without_specials_finds_none():
    assert Specials([]).between("<a>") == ["<a>"]


TEXTS = ["", "abab 你好<end> ba\n\n", "half a pair \ud83d", "ab " * 50_000]


@pytest.fixture
def apart(monkeypatch):
    """Makes a tokenizer as if its vocabulary were large, and finds the process that holds it."""
    monkeypatch.setattr(encoding, "MAX_IN_PROCESS", 0)

    def make():
        before = set(psutil.Process().children())
        return tokenizer(scored()), set(psutil.Process().children()) - before

    return make


def test_a_large_vocabulary_is_held_apart_until_it_is_let_go(apart, tmp_path, monkeypatch):
    (tmp_path / "tiktoken.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    counter, (process,) = apart()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(counter.count, TEXTS * 3)) == list(map(SCORED.count, TEXTS)) * 3
    assert process.is_running()
    del counter
    gc.collect()
    assert not process.is_running()


def test_counts_go_on_when_that_process_dies_or_cannot_start(apart, monkeypatch, tmp_path):
    bereft, (process,) = apart()
    process.kill()
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    alone, started = apart()
    assert not started
    for counter in (bereft, alone):
        assert list(map(counter.count, TEXTS)) == list(map(SCORED.count, TEXTS))

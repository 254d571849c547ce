"""Our counts against llama.cpp's tokenizer, on vocabularies shaped as Ollama publishes them."""

import random
from functools import cache

import httpx
import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.tokens import tokenizer
from tests import newer_ollama, scripted
from tests.live.test_counts import CHATS, chat, check, counter_for
from tests.newer_ollama import BYTE, CONTROL, NORMAL, USER_DEFINED

RANDOM_CHATS = 150
PARTS = [
    *(" ", "  ", " " * 9, " " * 40, "\n", "\n\n", "\n" * 5, "\t", "\t\t", "\r\n", "▁", "\u3000"),
    *("the", "The", "unbelievably", "yyyy", "it's", "x", "7", "2024", ".", "...", "(", "**", "-"),
    *("你好", "数据库", "𠮷", "ñ", "e\u0301", "🙂", "👨‍👩‍👧", "привет", "\x00", "<", ">", "<0x41>"),
    *("<s>", "</s>", "<b>", "</td>", "<eos>", "<bos>", "<end_of_turn>", "<unused7>", "<|im_end|>"),
]


def random_chats():
    chance = random.Random(0)
    for _ in range(RANDOM_CHATS):
        length = chance.choice([2, 4, 6])
        system, *turns = (
            "".join(chance.choices(PARTS, k=chance.randrange(14))) for _ in range(length)
        )
        yield (chance.choice([None, system]), *turns)


def as_converted(arrays):
    """Turns are control tokens, and no key tells of the space prefix."""
    turns = ("<start_of_turn>", "<end_of_turn>")
    kinds = zip(arrays["tokens"], arrays["token_type"], strict=True)
    types = [CONTROL if token in turns else kind for token, kind in kinds]
    kept = {key: value for key, value in arrays.items() if key != "add_space_prefix"}
    return kept | {"token_type": types, "add_bos_token": True}


def retyped(arrays, old, new):
    return arrays | {"token_type": [new if kind == old else kind for kind in arrays["token_type"]]}


def gemma3(arrays):
    return "gemma3", as_converted(arrays)


def gemma3_without_user_defined(arrays):
    """Ollama's converter makes ordinary pieces of blanks and HTML tags, `</s>` among them."""
    return "gemma3", retyped(as_converted(arrays), USER_DEFINED, NORMAL)


def gemma3n(arrays):
    return "gemma3n", retyped(as_converted(arrays), BYTE, NORMAL) | {"model": "gpt2"}


def gemma3_that_writes_bos(arrays):
    def template(messages):
        return "<bos>" + newer_ollama.gemma_template(messages)

    return "gemma3", as_converted(arrays) | {"add_space_prefix": False}, template


@cache
def arrays_of(url, name):
    asked = {"model": name, "verbose": True}
    shown = httpx.post(f"{url}/api/show", json=asked, timeout=120, trust_env=False).json()
    return newer_ollama.arrays_of(shown["model_info"])


async def check_all(stand_in, monkeypatch):
    built, build = [], tokenizer.encoding_of
    monkeypatch.setattr(tokenizer, "encoding_of", lambda given: built.append(1) or build(given))
    async with await Ollama.open(Host.parse(stand_in.url)) as server:
        counter, request = await counter_for(server, scripted.MODEL, None)
        assert len(built) == 1
        assert sum(stand_in.counted) < 200
        assert counter.escape_control_tokens("</s>") == "<¦/s>"
        for system, *turns in [*CHATS.values(), *random_chats()]:
            messages = chat(counter, system and counter.escape_control_tokens(system), *turns)
            await check(server, counter, request, messages)


@pytest.mark.parametrize(
    "shape", [gemma3, gemma3_without_user_defined, gemma3n, gemma3_that_writes_bos]
)
async def test_every_count_is_exact_on_gemma(ollama_url, gemma, shape, monkeypatch):
    with newer_ollama.serving(*shape(arrays_of(ollama_url, gemma))) as stand_in:
        await check_all(stand_in, monkeypatch)


async def test_an_ordinary_piece_that_is_a_control_by_its_name(ollama_url, smol, monkeypatch):
    """As `</s>` is on Qwen. This template writes it, so that defusing cannot hide a miscount."""
    arrays = dict(arrays_of(ollama_url, smol))
    arrays |= {"tokens": [*arrays["tokens"], "</s>"], "token_type": [*arrays["token_type"], NORMAL]}
    arrays.pop("scores", None)

    def template(messages):
        return scripted.render(messages).replace("<|im_end|>", "</s>")

    with newer_ollama.serving("llama", arrays, template) as stand_in:
        await check_all(stand_in, monkeypatch)

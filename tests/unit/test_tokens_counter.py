"""Loading a counter from a stand-in server, whose tokenizer gives each character one token."""

import re
from dataclasses import replace

import pytest

from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.backends.errors import BackendError, ModelMissing, Unreachable
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage, Usage
from ctxchat.core.request import Request
from ctxchat.tokens.counter import estimating_counter
from ctxchat.tokens.load import load_counter
from ctxchat.tokens.tokenizer import Tokenizer

MODEL = ModelInfo("m", WIRE, digest="abc", architecture="gemma3", max_window=8192)
CONTROLS = ["<bos>", "<go>", "<end>", "<|think|>"]
TOKENS = [*CONTROLS, "\n", "\n\n"]


def turns(messages, opening=""):
    body = "".join(f"<go>{role}\n{text}<end>\n" for role, text in messages)
    return f"{opening}{body}<go>assistant\n"


def own_turn(messages, think):
    return turns(messages)


def default_system(messages, think):
    if messages[0][0] != "system":
        messages = [("system", "You are a model with a long default system prompt."), *messages]
    return turns(messages)


def joined_to(index):
    def template(messages, think):
        rest = [list(message) for message in messages if message[0] != "system"]
        if messages[0][0] == "system" and messages[0][1]:
            rest[index][1] = f"{messages[0][1]}\n\n{rest[index][1]}"
        return turns(rest)

    return template


def gemma4(messages, think):
    messages = [(role, text.strip()) for role, text in messages]
    if think:
        system = messages.pop(0)[1] if messages[0][0] == "system" else ""
        messages.insert(0, ("system", f"<|think|>\n{system}"))
    return turns(messages, "<bos>")


def message_lines(messages, think):
    return turns([("user", "Ahoy"), ("assistant", "Arr"), *messages])


def no_controls(messages, think):
    return "".join(f"### {role}: {text}\n" for role, text in messages) + "### assistant:"


def numbered(messages, think):
    return turns([(f"{role} {n}", text) for n, (role, text) in enumerate(messages)])


class Server:
    can_tokenize = False

    def __init__(self, template=own_turn, **quirks):
        self.template, self.calls = template, []
        self.release, self.tokens, self.debug, self.failure = "0.24.0", TOKENS, True, None
        self.longest_first, self.second_bos, self.extra = False, True, 0
        self.space_prefix, self.arrays = False, {}
        vars(self).update(quirks)

    def rendered(self, messages, think=False):
        return self.template([(m.role, m.content) for m in messages], think)

    def count(self, messages, think=False):
        text = self.rendered(messages, think)
        bos = self.second_bos or not text.startswith("<bos>")
        specials = [*map(re.escape, CONTROLS), *["\n\n"] * self.longest_first]
        stretches = re.split("|".join([*specials, "\n"]), text)
        sizes = [len(stretch.encode()) + self.space_prefix for stretch in stretches if stretch]
        return sum(sizes) + len(stretches) - 1 + bos + self.extra

    @property
    def version(self):
        return self.release

    @property
    def counts_cached_tokens(self):
        return self.release != "0.30.0"

    async def vocabulary(self, model):
        self.calls.append("show")
        arrays = {"model": "llama", "tokens": self.tokens, "bos_token_id": 0}
        arrays |= {"token_type": [3, 3, 3, 3, 4, 4], "scores": [0] * 6}
        info = {f"tokenizer.ggml.{key}": value for key, value in (arrays | self.arrays).items()}
        return info | {"general.architecture": "gemma3"}

    async def render(self, request):
        self.note(request)
        return self.rendered(request.messages, bool(request.think)) if self.debug else None

    async def usage_of(self, request):
        self.note(request)
        return Usage(prompt_tokens=self.count(request.messages, bool(request.think)))

    def note(self, request):
        self.calls.append(request.as_json())
        if self.failure:
            raise self.failure


async def load(server, cache=None, think=False, model=MODEL):
    return await load_counter(server, model, Request(WIRE, "m", window=2048, think=think), cache)


def chat(*texts, system=None):
    head = [] if system is None else [PromptMessage("system", system)]
    return [
        *head,
        *(PromptMessage(("user", "assistant")[n % 2], text) for n, text in enumerate(texts)),
    ]


CHATS = [
    chat(*texts, system=system)
    for system in (None, "", " ", "Be 好.\n")
    for texts in ([""], [" a\n"], ["\na ", "\n\nb\n", ""], list("abcdefghi"))
]
LONG = chat("Some words, and more words. " * 40)
TEMPLATES = [own_turn, default_system, joined_to(0), joined_to(-1), gemma4, message_lines]


@pytest.mark.parametrize("think", [False, True])
@pytest.mark.parametrize("template", [*TEMPLATES, no_controls])
async def test_a_learned_framing_renders_and_counts_as_the_server_does(template, think):
    server = Server(template)
    counter = await load(server, think=think)
    assert (counter.exact, counter.why, counter.margin(1000)) == (True, "", 0)
    for messages in CHATS:
        assert counter.render(messages) == server.rendered(messages, think)
        assert counter.prompt(messages) == server.count(messages, think)


@pytest.mark.parametrize("longest_first", [False, True])
@pytest.mark.parametrize("second_bos", [False, True])
@pytest.mark.parametrize("space_prefix", [False, True])
@pytest.mark.parametrize("claimed", [False, True])
async def test_real_counts_settle_how_the_server_tokenizes(
    longest_first, second_bos, space_prefix, claimed
):
    server = Server(
        gemma4,
        longest_first=longest_first,
        second_bos=second_bos,
        space_prefix=space_prefix,
        arrays={"add_space_prefix": claimed},
    )
    counter = await load(server)
    assert counter.exact
    for messages in [chat("a\n\nb"), *CHATS]:
        assert counter.prompt(messages) == server.count(messages)


async def test_another_way_of_merging_is_tried_when_the_first_fails_and_is_remembered(tmp_path):
    # By scores `12` would be one token. The merges have no such pair, and nor has the server.
    arrays = {"tokens": [*TOKENS, "12"], "token_type": [3, 3, 3, 3, 4, 4, 1], "scores": [0] * 7}
    for asks in (True, False):
        server = Server(arrays=arrays | {"merges": ["q z"]})
        counter = await load(server, tmp_path)
        assert (counter.exact, counter.text("1212"), bool(server.calls)) == (True, 4, asks)


async def test_an_estimate_is_calibrated_by_script_and_names_the_remedy():
    counter = await load(Server(tokens=None))
    assert "`tokenizer`" in counter.why
    text = "今天天气真好，我们一起去公园散步吧。" * 10
    assert counter.text(text) == pytest.approx(len(text.encode()), rel=0.05)


def test_an_estimate_starts_from_the_models_family():
    models = [ModelInfo(name, WIRE) for name in ("Qwen/Qwen3-8B", "llama3.2", "other", "smollm2")]
    counts = [estimating_counter(model, "why").text("天气真好" * 25) for model in models]
    assert counts == sorted(set(counts))


@pytest.mark.parametrize("template", TEMPLATES)
async def test_messages_add_up_to_the_prompt_but_for_a_constant(template):
    counter = await load(Server(template))
    chats = [chat("a", system="Short."), chat(" b\n", "cc", "好", system="A longer one.")]
    rest = {counter.prompt(c) - sum(counter.message(m.role, m.content) for m in c) for c in chats}
    assert len(rest) == 1
    assert counter.message("system", "Short.") >= counter.text("Short.")


async def test_a_keystroke_tokenizes_only_the_draft(monkeypatch):
    counter = await load(Server())
    counter.prompt(chat("first", "second", "dra", system="rules"))
    seen = []
    monkeypatch.setattr(Tokenizer, "count", lambda _, text: seen.append(text) or 1)
    counter.prompt(chat("first", "second", "draf", system="rules"))
    assert seen == ["\n<go>user\ndraf<end>"]


async def test_a_message_that_was_counted_is_not_tokenized_again_in_a_prompt(monkeypatch):
    counter = await load(Server())
    messages = chat("first", "second", "third", "fourth", "draft")
    for message in messages:
        counter.whole_message(message)
    seen = []
    monkeypatch.setattr(Tokenizer, "count", lambda _, text: seen.append(text) or 1)
    counter.prompt(messages)
    assert not any(word in text for text in seen for word in ("second", "third", "fourth"))


async def test_probes_carry_the_chats_options():
    server = Server()
    await load(server)
    for body in server.calls[1:]:
        assert body["options"] == {"num_ctx": 2048, "num_predict": 1}
        assert (body["truncate"], body["shift"], body["think"]) == (False, False, False)


async def test_slices_end_before_the_draft_and_grow_with_the_chat():
    counter = await load(Server())
    messages = chat(LONG[0].content, "好，" * 100, "draft", system="rules")
    pieces = counter.slices(counter.render(messages).rpartition("draft")[0], 100)
    assert counter.render(messages) == "".join(pieces) + "user\ndraft<end>\n<go>assistant\n"
    assert all(100 <= counter.text(piece) <= 260 for piece in pieces[:-1])
    prompt = counter.render([*messages, *chat("", "reply", "next")[1:]])
    longer = counter.slices(prompt.rpartition("next")[0], 100)
    assert longer[: len(pieces) - 1] == pieces[:-1]


async def test_pictures_are_counted_and_shown_but_never_learned_from():
    counter = await load(Server())
    plain = chat("look", "nice", "more")
    messages = [PromptMessage("user", "look", ("AAAA", "BBBB")), *plain[1:]]
    assert counter.prompt(messages) == counter.prompt(plain) + 2 * 260
    assert "[img-0][img-1]look" in counter.render(messages)
    assert counter.observe(messages, 5) is counter


async def test_a_cached_load_asks_nothing_and_a_new_version_only_probes(tmp_path):
    first = await load(Server(gemma4), tmp_path)
    server = Server(gemma4)
    again = await load(server, tmp_path)
    assert server.calls == []
    assert (again.key, again.prompt(LONG)) == (first.key, first.prompt(LONG))
    assert (await load(server, tmp_path, think=True)).key != first.key
    newer = Server(gemma4, release="0.31.0")
    await load(newer, tmp_path)
    assert newer.calls
    assert "show" not in newer.calls


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data.replace(b"<go>", b"<no>")])
async def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    server = Server()
    await load(server, tmp_path)
    for file in (tmp_path / "tokens").iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert (await load(server, tmp_path)).prompt(LONG) == server.count(LONG)
    server.calls.clear()
    await load(server, tmp_path)
    assert server.calls == []


async def test_a_cache_that_cannot_be_written_is_skipped(tmp_path):
    (tmp_path / "file").touch()
    assert (await load(Server(), tmp_path / "file")).exact


@pytest.mark.parametrize(
    ("quirks", "why"),
    [
        ({"debug": False}, "does not show"),
        ({"tokens": None}, "no vocabulary"),
        ({"template": numbered}, "irregular"),
        ({"extra": 40}, "differed"),
    ],
)
async def test_what_cannot_be_exact_is_an_estimate_that_says_why(tmp_path, quirks, why):
    for asks in (True, False):
        server = Server(**quirks)
        counter = await load(server, tmp_path)
        assert bool(server.calls) == asks
        assert not counter.exact
        assert why in counter.why
        assert counter.margin(100) > 0


async def test_a_cloud_model_is_not_probed():
    server = Server()
    assert "cloud" in (await load(server, model=replace(MODEL, remote=True))).why
    assert server.calls == []


async def test_a_passing_failure_is_not_cached(tmp_path):
    assert not (await load(Server(failure=BackendError("busy")), tmp_path)).exact
    assert (await load(Server(), tmp_path)).exact


@pytest.mark.parametrize("error", [Unreachable, ModelMissing])
async def test_a_dead_server_or_missing_model_is_raised(error):
    with pytest.raises(error):
        await load(Server(failure=error("no")))


async def test_a_disagreement_is_remembered_until_the_server_changes(tmp_path):
    counter, short = await load(Server(), tmp_path), chat("Hi")
    counted = counter.prompt(short)
    assert counter.observe(short, counted) is counter
    corrected = counter.observe(short, counted + 3)
    for later in (corrected, await load(Server(), tmp_path)):
        assert (later.exact, later.prompt(short), later.key) == (False, counted + 3, counter.key)
    assert (await load(Server(release="0.25.0"), tmp_path)).exact


async def test_the_version_that_omits_cached_tokens_is_not_believed():
    counter = await load(Server(release="0.30.0", extra=-20))
    assert counter.exact
    assert counter.observe(LONG, 12) is counter


def test_an_estimate_follows_the_script():
    counter = estimating_counter(ModelInfo("unknown", WIRE), "not loaded yet")
    assert (counter.exact, counter.why) == (False, "not loaded yet")
    assert counter.text("") == 0
    english, code, chinese, emoji = (
        counter.text(t * 30) for t in ("the ", "x[0]", "你好世界", "🙂🎉" * 2)
    )
    assert english < code <= chinese < emoji


def test_an_estimate_includes_the_modelfiles_own_lines_and_adds_up():
    model = replace(MODEL, system="Pirate.", messages=(PromptMessage("user", "Ahoy"),))
    counter = estimating_counter(model, "why")
    assert re.search("Pirate.*Ahoy.*Hi", counter.render(chat("Hi")), re.DOTALL)
    assert "Pirate" not in counter.render(chat("Hi", system=""))
    more = counter.prompt(chat("a", "bb cc", "d")) - counter.prompt(chat("a"))
    assert more == counter.message("assistant", "bb cc") + counter.message("user", "d")


def test_an_estimate_corrects_itself_and_then_keeps_its_key():
    counter = estimating_counter(MODEL, "why")
    actual = counter.prompt(LONG) * 3 // 2
    corrected = counter.observe(LONG, actual)
    assert corrected.key != counter.key
    assert actual <= corrected.prompt(LONG) <= actual * 1.05
    for noise in (0.95, 1.0, 1.03):
        assert corrected.observe(LONG, round(actual * noise)) is corrected
    assert corrected.observe(chat("Hi"), 40).key == corrected.key

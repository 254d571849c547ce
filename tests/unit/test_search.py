import pytest

from ctxchat.context.recall.terms import terms_of
from ctxchat.models.events import Reporter
from ctxchat.planning.indexer import Indexer
from ctxchat.planning.saved import Saved
from ctxchat.store.archive import dump_chat
from ctxchat.store.store import Store
from harness.chats import stored_chat

SYNTAX = [
    '"',
    "tea AND",
    "NEAR(tea pot)",
    "tea*",
    "-tea",
    "text:tea",
    "^tea",
    "'; DROP",
    "\0",
    "((",
]


@pytest.fixture
async def store():
    store = await Store.open(None)
    yield store
    await store.close()


async def index_of(store, chat):
    indexer = Indexer(Reporter(chat.id, lambda event: None), Saved())
    await indexer.catch_up((await dump_chat(store, chat.id)).messages)
    return indexer.index


async def frequencies(store, chat, draft):
    return (await index_of(store, chat)).postings(dict(terms_of(draft))).frequency


async def found(store, query):
    return [hit.snippet for hit in await store.search.find(query, 10)]


async def test_every_word_must_match_and_the_last_may_be_unfinished(store):
    await stored_chat(store, ["running shoes", "running water"], "one")
    await stored_chat(store, ["shoes for running"], "two")
    assert await found(store, "shoes runni") == ["shoes for running", "running shoes"]
    assert [hit.chat_name for hit in await store.search.find("shoe", 10)] == ["two", "one"]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Un café en Málaga", "CAFE malaga"),
        ("un cafe", "café"),
        ("我下个月去北京出差", "北京"),
        ("東京でラーメンを食べた", "ラーメン"),
        ("ticket INC-48213 is open", "inc-482"),
    ],
)
async def test_accents_case_and_missing_spaces_do_not_matter(store, text, query):
    await stored_chat(store, [text, "京北 something else"])
    assert await found(store, query) == [text]


@pytest.mark.parametrize("query", SYNTAX)
async def test_query_syntax_is_plain_text(store, query):
    text = "tea and a pot near the text"
    chat = await stored_chat(store, [text])
    assert await found(store, query) == [text] * ("tea" in query)
    assert (await frequencies(store, chat, query)).get("tea", 0) == ("tea" in query)


async def test_a_snippet_shows_the_place_of_the_match(store):
    await stored_chat(store, ["ﬁller é " * 300 + "the needle is here " + "more " * 100])
    (snippet,) = await found(store, "needle")
    assert "the needle is here" in snippet and snippet[0] == snippet[-1] == "…"


async def test_a_deleted_chat_is_not_found(store):
    chat = await stored_chat(store, ["a secret plan"])
    assert await found(store, "secret")
    await store.delete_chat(chat.id)
    assert await found(store, "secret") == []


async def test_a_word_counts_by_its_rarity_in_this_chat_alone(store):
    await stored_chat(store, ["walnut"] * 40, "other")
    chat = await stored_chat(store, ["walnut", *["harp"] * 6], "this")
    assert await frequencies(store, chat, "harp walnut") == {"harp": 6, "walnut": 1}


async def test_a_common_word_is_counted_whole_and_read_in_part(store):
    chat = await stored_chat(store, ["harp"] * 9)
    assert await frequencies(store, chat, "harp") == {"harp": 9}
    assert len((await index_of(store, chat)).postings(["harp"], limit=5).found["harp"]) == 5

"""Short runs of the benchmarks that kill a chat and let one grow."""

from ctxchat.store.store import Store
from harness import growth, kills
from tests.scripted import MODEL, Model, Say


def test_a_killed_chat_is_sound_and_keeps_what_was_accepted(scripted):
    scripted.script = [Say(**reply) for reply in kills.replies(5)]
    result = kills.measure(scripted.url, MODEL, 5)
    faults = result["faults"]
    assert result["messages_accepted"]
    # How much of a reply is lost depends on the machine's load, so only the benchmark judges it.
    assert faults["damaged"] == faults["messages missing"] == faults["drafts missing"] == 0
    assert not any(faults[name] for name in kills.FAULTS[-3:])


async def test_requests_that_extend_each_other_are_stored_once(scripted, tmp_path):
    await (await Store.open(empty := tmp_path / "empty.db")).close()
    scripted.models[MODEL], scripted.cached = Model(window=growth.WINDOW), ""
    scripted.script = [Say(**reply) for reply in growth.replies(100)]
    settings = {"strategy": "full", "num_ctx": growth.WINDOW}
    row = await growth.grow(scripted.url, MODEL, settings, 100)
    sent = sum(map(len, scripted.replies + scripted.warm_ups))
    assert row["calls"]["reply"] == 100 and row["database_bytes"] - empty.stat().st_size < sent / 5
    assert row["second_half_over_first"] < 1.8

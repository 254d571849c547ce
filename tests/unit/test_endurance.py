"""Short runs of the benchmarks that kill a chat and let one grow."""

from bench import growth, kills


def test_a_killed_chat_is_sound_and_keeps_what_was_accepted():
    result = kills.measure(5)
    faults = result["faults"]
    assert result["messages_accepted"]
    # How much of a reply is lost depends on the machine's load, so only the benchmark judges it.
    assert faults["damaged"] == faults["messages missing"] == faults["drafts missing"] == 0


async def test_requests_that_extend_each_other_are_stored_once():
    row = await growth.grow(growth.ROWS["full"], 100)
    assert row["calls"]["reply"] == 100 and row["database_bytes"] < row["sent_bytes"] / 4
    assert row["second_half_over_first"] < 1.8
